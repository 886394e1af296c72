// Line charts on a shared axis of seconds. One that has a `key` is kept, and given new data.

// Each is for light and for dark, and they differ for the colour-blind too.
const COLOURS = [
  ["#1f5fd1", "#7db0ff"], ["#d9730d", "#ffab5e"], ["#12876a", "#52d1ac"], ["#b5399a", "#f08ad9"],
  ["#6b7585", "#aab4c2"], ["#8a6d00", "#e3cb4e"], ["#c1272d", "#ff8a8a"], ["#0b8db3", "#67d4f2"],
];
const TIME_STEPS = [0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200]
  .concat([1, 2, 7, 30, 90, 365, 1825, 3650].map(days => days * 86400));
const charts = new Map();

const shade = (light, dark) => () => (isDark() ? dark : light);
const repaintCharts = () => charts.forEach(({ plot }) => plot.redraw(false, true));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaintCharts);

function forgetCharts() {
  charts.forEach(({ plot }) => plot.destroy());
  charts.clear();
}

// The live changes and the disruptions, as upright lines.
function drawChanges(plot, changes) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = shade("#596677", "#9aa7b8")();
  ctx.setLineDash([4, 4]);
  Object.assign(ctx, { lineWidth: 1, font: `${11 * devicePixelRatio}px system-ui`, textAlign: "left", textBaseline: "top" });
  changes.forEach(({ at, change }, number) => {
    const x = plot.valToPos(at, "x", true);
    ctx.stroke(new Path2D(`M${x} ${bbox.top}v${bbox.height}`));
    ctx.fillText(change, x + 4, bbox.top + (number % 3) * 13 * devicePixelRatio);
  });
  ctx.restore();
}

function makeChart({ title, unit, lines, note }, kept) {
  const axis = { stroke: shade("#596677", "#9aa7b8"), grid: { stroke: shade("#e9ecf1", "#262e39"), width: 1 }, ticks: { show: false } };
  const latest = (plot, series) => plot.data[series].findLast(value => value != null);
  const line = ({ name, values }, at) => ({
    label: name,
    stroke: shade(...COLOURS[name === "asked" ? 4 : name === "achieved" ? 0 : at % COLOURS.length]),
    width: name === "asked" ? 4 : 1.75,
    dash: at >= COLOURS.length || lines[at].dashed ? [6, 4] : [],
    points: { show: plot => plot.data[0].length < 4 || values.filter(value => value != null).length < 3, size: 6 },
    value: (plot, value, series, index) => amount(index == null ? latest(plot, series) : value, unit),
  });
  const hasOwnAxis = note?.includes("own axis");
  const holder = element("div", { role: "img", tabindex: 0, "aria-label": `${title}. The arrow keys move through its values.` });
  const plot = new uPlot({
    width: 480,
    height: 190,
    padding: [10, 26, 0, 0],
    cursor: { sync: hasOwnAxis ? {} : { key: "time" }, drag: { x: false } },
    scales: {
      x: { time: false, range: (_, least, most) => (hasOwnAxis ? [least, Math.max(most, least + 1)] : [0, kept.span]) },
      y: { range: (_, least, most) => (unit === "share" ? [0, 1.02] : [Math.min(0, least), most > 0 ? most * 1.12 : 1]) },
    },
    axes: [
      { ...axis, space: 80, size: 30, incrs: TIME_STEPS, values: (_, ticks) => ticks.map(elapsed) },
      { ...axis, size: 76, values: (_, ticks) => ticks.map(tick => amount(tick, unit)) },
    ],
    series: [{ label: "at", value: (_, time) => (time == null ? "the end" : elapsed(time)) }, ...lines.map(line)],
    hooks: { draw: [plot => hasOwnAxis || drawChanges(plot, kept.changes)] },
  }, [[], ...lines.map(() => [])], holder);
  holder.addEventListener("keydown", event => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const index = Math.min(Math.max((plot.cursor.idx ?? -1) + step, 0), plot.data[0].length - 1);
    plot.setCursor({ left: plot.valToPos(plot.data[0][index], "x"), top: 10 });
  });
  new ResizeObserver(() => holder.clientWidth && plot.setSize({ width: holder.clientWidth, height: 190 })).observe(holder);
  return Object.assign(kept, { plot, view: element("div", { class: "card chart" }, element("h3", {}, title), holder, note ? faint(note) : null) });
}

function chart(data, key, { span, changes = [], summary }) {
  const disruptions = Object.entries(summary?.disruptions ?? {}).filter(([, one]) => one.began != null);
  changes = [...changes, ...disruptions.map(([name, one]) => ({ at: one.began, change: name }))];
  key = JSON.stringify([key, data.title, data.lines.map(line => line.name)]);
  if (!charts.has(key)) charts.set(key, makeChart(data, { span, changes }));
  const kept = Object.assign(charts.get(key), { span, changes });
  kept.plot.setData(uPlot.join(data.lines.map(({ times, values }) => [times, values])));
  return kept.view;
}

const chartGrid = (all, key, axis) => element("div", { class: "grid" }, all.map(data => chart(data, key, axis)));
