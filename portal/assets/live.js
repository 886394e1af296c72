// A run in the portal, which follows it and has its controls while it is under way.

const UNFINISHED = ["queued", "waiting", "running", "paused"];

function controls(run) {
  const told = element("span", { role: "status", class: "faint" });
  const send = async wish => {
    try {
      told.className = "faint";
      told.textContent = `Done: ${(await ask(`${runPath(run.id)}/control`, wish)).change}`;
    } catch (error) {
      Object.assign(told, { className: "error", textContent: error.message });
    }
  };
  const rated = run.workloads.filter(([, kind]) => kind === "rate").map(([name]) => element("option", { value: name }, name));
  const entry = element("select", { "aria-label": "Load entry" }, element("option", { value: "" }, "every entry"), rated);
  const factor = element("input", { id: "factor", type: "number", min: 0, step: "any", value: 1, required: true, style: "width: 6em" });
  const scale = event => {
    event.preventDefault();
    send({ change: "scale", entry: entry.value, factor: +factor.value });
  };
  const button = (change, name) => element("button", { type: "button", id: change, onclick: () => send({ change }) }, name);
  return element("form", { class: "card row", onsubmit: scale },
    rated.length > 0 && [element("label", { for: "factor" }, "Multiply the written rate by"), factor, "for", entry, element("button", { id: "scale", class: "main" }, "Apply")],
    told, element("span", { class: "row last" }, button("pause", "Pause"), button("resume", "Resume"), button("stop", "Stop")));
}

function progress({ reached, duration, sent, errors, awaits }) {
  const at = Math.min(reached, duration ?? Infinity);
  return [
    tiles([["Scenario time", awaits ? "not begun" : at > 1e9 ? "closing" : elapsed(at) + (duration ? ` of ${elapsed(duration)}` : "")], ["Sent", count(sent)], ["Failed or unsent", count(errors)]]),
    awaits ? faint(`It waits for ${awaits}.`) : duration && element("progress", { max: duration, value: at, "aria-label": "Progress" }),
  ].filter(Boolean);
}

// With a token, a plain link could not fetch it.
async function saveReport(run) {
  const page = new Blob([await (await request(`${runPath(run.id)}/report`)).text()], { type: "text/html" });
  element("a", { href: URL.createObjectURL(page), download: `${run.id}.html` }).click();
}

async function runView(visit, id) {
  const [head, middle, body] = [0, 1, 2].map(() => element("div", { class: "spaced" }));
  const chosen = [];
  let run;
  const showBody = () => {
    const focused = document.activeElement;
    const opened = [...body.querySelectorAll("details")].map(one => one.open);
    body.replaceChildren(element("div", {}, run.live && progress(run.live), runBody({ ...run, logs: { ...run.logs, charts: [...run.logs.charts, ...chosen] } }, chooser)));
    body.querySelectorAll("details").forEach((one, at) => (one.open = opened[at]));
    if (body.contains(focused)) focused.focus({ preventScroll: true });
  };
  const choose = async () => {
    const [resource, metric] = run.logs.names[chooser.selectedIndex - 1] ?? [];
    const data = resource != null && (await ask(`${runPath(run.id)}/log?${new URLSearchParams({ resource, metric })}`));
    if (data && ![...run.logs.charts, ...chosen].some(one => one.title === data.title)) chosen.push(data);
    showBody();
  };
  const chooser = element("select", { class: "spaced", "aria-label": "Add a metric", onchange: choose }, element("option", {}, "Add a metric…"));
  await visit.repeat(async () => {
    const before = run;
    run = await ask(runPath(id));
    if (!visit.isCurrent()) return false;
    if (before?.status !== run.status) {
      const report = sessionStorage.token
        ? element("button", { id: "report", onclick: () => saveReport(run) }, "Save the report")
        : element("a", { id: "report", href: `${runPath(run.id)}/report` }, "Open the report");
      head.replaceChildren(verdict(run, report));
      document.title = `${run.name}: ${run.status}`;
    }
    if (!run.live || !before?.live) middle.replaceChildren(...(run.live ? [controls(run)] : []));
    chooser.append(...run.logs.names.slice(chooser.length - 1).map(name => element("option", {}, name.join(": "))));
    showBody();
    if (!before) visit.show(head, middle, body);
    return UNFINISHED.includes(run.status);
  });
}
