// The portal's pages, and the way between them.

const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
const runPath = id => `/api/runs/${encodeURIComponent(id)}`;

async function request(path, body) {
  const headers = { "Content-Type": "application/json", ...(sessionStorage.token && { Authorization: `Bearer ${sessionStorage.token}` }) };
  const response = await fetch(path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) }).catch(() => {
    throw new Error("The coordinator does not answer.");
  });
  if (response.ok) return response;
  const text = await response.text();
  const { error, place } = text.startsWith("{") ? JSON.parse(text) : { error: text };
  throw Object.assign(new Error(error), { place, status: response.status });
}

const ask = async (path, body) => (await request(path, body)).json();

async function runsView(visit) {
  let shown;
  await visit.repeat(async () => {
    const { runs, agents } = await ask("/api/runs");
    if (shown === (shown = JSON.stringify([runs, agents]))) return true;
    const row = run => [
      element("a", { href: link("run", run.id) }, run.name), badge(run.status), instant(run.start), elapsed(run.seconds), count(run.sent),
      element("span", { class: "faint" }, run.reason),
    ];
    const focused = document.activeElement.getAttribute("href");
    visit.show(
      element("h1", {}, "Runs"),
      element("div", { class: "spaced" }, runs.length
        ? table(["Run", "Verdict", "Started", "#Duration", "#Sent", "Reason"], runs.map(row))
        : empty("No runs yet. ", element("a", { href: link("new") }, "Start one"), ", or use throng run.")),
      heading("Agents"),
      agents.length
        ? table(["Agent", "Tags", "#Workers", "Joined"], agents.map(one => [one.name, one.tags.join(", ") || null, one.workers, instant(one.joined)]))
        : empty(`No agent has joined. Start one with: throng agent --join ${location.origin}`));
    [...document.querySelectorAll("main a")].find(one => one.getAttribute("href") === focused)?.focus();
    return true;
  });
}

async function experimentsView(visit) {
  const all = await ask("/api/experiments");
  const row = one => [element("a", { href: link("experiment", one.id) }, one.name), badge(one.status), instant(one.start), element("span", { class: "faint" }, one.reason)];
  visit.show(element("h1", {}, "Experiments"), element("div", { class: "spaced" },
    all.length ? table(["Experiment", "Verdict", "Started", "Finding"], all.map(row)) : empty("No experiments yet. They run commands, so only throng experiment FILE starts one.")));
}

async function experimentView(visit, id) {
  let shown;
  await visit.repeat(async () => {
    const findings = await ask(`/api/experiments/${encodeURIComponent(id)}`);
    if (shown !== (shown = JSON.stringify(findings))) visit.show(experimentPage(findings, run => link("run", run)));
    return findings.status === "running";
  });
}

// A form whose text is sent by its button or by Ctrl-Enter, with the outcome below it.
function editor({ label, rows, text, action, before = [], beside = [] }, send) {
  const area = element("textarea", { id: "text", rows, spellcheck: "false", "aria-label": label, class: "spaced" }, text);
  const [outcome, button] = [element("div", { id: "outcome", role: "status", class: "spaced" }), element("button", { id: "send", class: "main" }, action)];
  const submit = async event => {
    event.preventDefault();
    button.disabled = true;
    try {
      outcome.replaceChildren(...(await send(area.value)));
    } catch (error) {
      outcome.replaceChildren(card(element("pre", { class: "error" }, error.message)));
      area.focus();
      if (error.place) {
        area.setSelectionRange(...error.place);
        area.scrollTop = 19.5 * (area.value.slice(0, error.place[0]).split("\n").length - 4);
      }
      outcome.scrollIntoView({ block: "nearest" });
    }
    button.disabled = false;
  };
  area.addEventListener("keydown", event => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit(event));
  return { area, form: element("form", { onsubmit: submit }, before, area, element("div", { class: "row" }, button, beside), outcome) };
}

async function newView(visit) {
  const examples = new Map(await ask("/api/examples"));
  const choice = element("select", { id: "example", onchange: () => (area.value = examples.get(choice.value) ?? "") },
    element("option", { value: "" }, "an empty page"), [...examples.keys()].map(name => element("option", { selected: name === "orders" }, name)));
  const fast = element("input", { type: "checkbox", id: "fast" });
  const before = element("p", { class: "spaced" }, element("label", {}, "Begin from ", choice));
  const beside = element("label", {}, fast, " In virtual time, as fast as the outputs take it");
  const { area, form } = editor({ label: "Scenario", rows: 20, text: examples.get("orders"), action: "Start the run", before, beside }, async text => {
    location.hash = link("run", (await ask("/api/runs", { example: choice.value, text, fast: fast.checked })).id);
    return [];
  });
  visit.show(element("h1", {}, "New run"), form);
}

async function sqlView(visit) {
  const text = "SELECT run, instance, sum(value) AS sent\nFROM measured\nWHERE resource = 'output' AND metric = 'sent'\nGROUP BY run, instance\nORDER BY run DESC";
  const before = faint("Every measurement is in samples(run, host, resource, instance, metric, time, value). Queries only read, and stop after 10 s.");
  const { form } = editor({ label: "Query", rows: 8, text, action: "Run the query", before }, async query => {
    const { columns, rows, more } = await ask("/api/sql", { query });
    if (!rows.length) return [empty("The query gave no rows.")];
    const names = columns.map((name, at) => (typeof rows[0][at] === "number" ? "#" : " ") + name);
    return [table(names, rows), faint(more ? `The first ${rows.length} rows. throng sql gives them all.` : `${rows.length} row${rows.length > 1 ? "s" : ""}.`)];
  });
  visit.show(element("h1", {}, "SQL"), form);
}

function signIn() {
  const token = element("input", { type: "password", id: "token", required: true, autocomplete: "current-password" });
  const submit = event => {
    event.preventDefault();
    sessionStorage.token = token.value.trim();
    navigate();
  };
  return element("form", { class: "card", onsubmit: submit }, element("h1", {}, "Sign in"),
    element("p", {}, sessionStorage.token ? "That token is wrong." : "This coordinator needs its token, which is kept until the tab is closed."),
    element("div", { class: "row" }, element("label", { for: "token" }, "Token"), token, element("button", { class: "main" }, "Sign in")));
}

const VIEWS = {
  "": ["Runs", runsView], new: ["New run", newView], experiments: ["Experiments", experimentsView], compare: ["Compare", compareView], sql: ["SQL", sqlView],
  run: [null, runView], experiment: [null, experimentView],
};
let visits = 0;

async function navigate() {
  const [main, own] = [document.getElementById("main"), ++visits];
  // decodeURIComponent would throw at a stray %.
  const decode = (part) => new URLSearchParams(`=${part}`).get("");
  const [name = "", ...rest] = location.hash.split("/").slice(1).map(decode);
  const [title, view] = Object.hasOwn(VIEWS, name) ? VIEWS[name] : VIEWS[""];
  const tab = ([key, [title]]) => title && element("a", { href: link(key), "aria-current": key === name && "page" }, title);
  showHeader(...entries(VIEWS).map(tab).filter(Boolean));
  document.title = `${title ?? (name === "run" ? "Run" : "Experiment")} · Throng`;
  forgetCharts();
  main.replaceChildren(empty("Loading…"));
  main.focus();
  const isCurrent = () => own === visits;
  const show = (...parts) => isCurrent() && main.replaceChildren(element("div", {}, parts));
  // Takes a step each second, for as long as the step asks and the page is shown.
  const repeat = async step => {
    while (isCurrent() && (await step())) await new Promise(wake => setTimeout(wake, 1000));
  };
  await view({ isCurrent, show, repeat }, ...rest).catch(error => {
    const again = element("button", { onclick: navigate }, "Try again");
    show(error.status === 401 ? signIn() : element("div", { class: "card empty", role: "alert" }, element("p", { class: "error" }, error.message), again));
  });
}

addEventListener("hashchange", navigate);
navigate();
