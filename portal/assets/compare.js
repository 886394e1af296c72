// Two runs side by side, and on the same charts.

// A run with `--fast` has no response times, so against one a paced run shows its service times.
function comparedFigures({ summary }, timer) {
  const figures = new Map();
  for (const [name, output] of entries(summary?.outputs)) {
    figures.set(`${name}: rate`, [output.sent / summary.wall_seconds, "/s"]);
    for (const key of ["p50", "p99", "max"]) figures.set(`${name}: ${timer} time, ${key}`, [output[timer]?.[key], "s"]);
    figures.set(`${name}: failed, unsent or unknown`, [output.failed + output.unsent + output.unknown, ""]);
  }
  for (const [name, scores] of entries(summary?.observers)) {
    for (const key of ["recall", "precision", "accuracy"]) figures.set(`${name}: ${key}`, [scores[key], "share"]);
    figures.set(`${name}: latency, p99`, [scores.latency?.p99, "s"]);
  }
  for (const [name, found] of entries(summary?.verification)) figures.set(`${name}: lost writes`, [found.lost_writes, ""]);
  return figures;
}

function comparedCharts(runs) {
  const sections = new Map();
  runs.forEach((run, side) => {
    for (const [title, all] of [...run.sections, ["Imported logs", run.logs.charts]]) {
      for (const data of all) {
        const own = sections.get(title) ?? sections.set(title, new Map()).get(title);
        const both = own.get(data.title) ?? own.set(data.title, { ...data, lines: [] }).get(data.title);
        const lines = data.lines.filter(line => !["asked", "p90", "max"].includes(line.name)).slice(0, 4);
        both.lines.push(...lines.map(line => ({ ...line, name: `${"AB"[side]} ${line.name}`, dashed: side === 1 })));
      }
    }
  });
  const span = Math.max(...runs.map(run => run.span));
  return [...sections].map(([title, all]) => [heading(title), chartGrid([...all.values()], title, { span })]);
}

function judged({ verdict, reasons, notes, metrics, cause }) {
  if (cause) return empty(`That cannot be told: ${cause}.`);
  const change = one => (one.change.value == null ? ranged(one.difference, value => amount(value, one.unit)) : ranged(one.change, signed));
  const row = one => [one.metric, amount(one.a, one.unit), amount(one.b, one.unit), change(one), badge(one.verdict)];
  const sentence = text => `${text[0].toUpperCase()}${text.slice(1)}.`;
  return [
    element("section", { class: "card verdict", "data-status": verdict },
      badge(verdict), reasons.map(reason => element("p", {}, sentence(reason))), notes.map(note => faint(sentence(note)))),
    table(["Metric", "#A", "#B", "#Change, with its interval", "B is"], metrics.map(row)),
    faint("The chance of any false alarm is at most 5%. That allows for neighbouring seconds being alike, but not for what differs from one run to the next: for that, give throng compare several runs a side."),
  ];
}

async function compareView(visit, ...ids) {
  const { runs: all } = await ask("/api/runs");
  const title = element("h1", {}, "Compare two runs");
  if (all.length < 2) return visit.show(title, element("div", { class: "spaced" }, empty("There are not yet two runs to compare.")));
  ids = [ids[0] ?? all[1].id, ids[1] ?? all[0].id];
  const [judgement, ...runs] = await Promise.all([`${runPath(ids[1])}/against/${encodeURIComponent(ids[0])}`, ...ids.map(runPath)].map(path => ask(path)));
  const picker = (id, side) => element("label", {}, `${"AB"[side]} `,
    element("select", { onchange: event => (location.hash = link("compare", ...ids.with(side, event.target.value))) },
      all.map(run => element("option", { value: run.id, selected: run.id === id }, `${run.name}, ${instant(run.start)}`))));
  const timer = runs.every(run => run.summary?.paced) ? "response" : "service";
  const [a, b] = runs.map(run => comparedFigures(run, timer));
  const row = name => {
    const [[first, unit], [second, other]] = [a.get(name) ?? [], b.get(name) ?? []];
    const change = first > 0 && second != null ? signed(second / first - 1) : null;
    return (first ?? second) != null && [name, amount(first, unit), amount(second, other), change];
  };
  const rows = [["Verdict", ...runs.map(run => badge(run.status)), ""], ...[...new Set([...a.keys(), ...b.keys()])].map(row).filter(Boolean)];
  if (!visit.isCurrent()) return;
  visit.show(title, element("div", { class: "row spaced" }, ids.map(picker)), element("div", { class: "spaced" }, table(["", "#A", "#B", "#B against A"], rows)),
    heading("Is B worse?"), judged(judgement), comparedCharts(runs));
}
