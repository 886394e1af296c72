// Elements and numbers. Text reaches the page only as text nodes.

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) made.setAttribute(name, value);
  }
  made.append(...children.flat(Infinity).filter(child => child != null && child !== false));
  return made;
}

const card = (...children) => element("div", { class: "card" }, children);
const faint = (...text) => element("p", { class: "faint" }, text);
const empty = (...text) => element("div", { class: "card empty" }, text);
const heading = text => element("h2", {}, text);
const badge = name => element("span", { class: "status", "data-status": name }, name);

// A column whose name begins with "#" holds numbers.
function table(columns, rows) {
  const look = at => ({ class: columns[at].startsWith("#") && "number" });
  const head = columns.map((name, at) => element("th", { scope: "col", ...look(at) }, name.replace(/^#/, "")));
  const body = rows.map(row => element("tr", {}, row.map((cell, at) => element("td", look(at), cell ?? "–"))));
  return card(element("table", {}, element("thead", {}, element("tr", {}, head)), element("tbody", {}, body)));
}

const SCALES = {
  s: [[1, " s"], [1e-3, " ms"], [1e-6, " µs"], [1e-9, " ns"]],
  B: [[1e12, " TB"], [1e9, " GB"], [1e6, " MB"], [1e3, " kB"], [1, " B"]],
  plain: [[1e12, " T"], [1e9, " G"], [1e6, " M"], [1e3, " k"], [1, ""]],
};

function amount(value, unit = "") {
  if (value == null || Number.isNaN(value)) return "–";
  if (unit === "share") return `${+(100 * value).toFixed(2)}%`;
  const scales = SCALES[unit] ?? SCALES.plain;
  const [size, name] = scales.find(([size]) => Math.abs(value) >= size * 0.9995) ?? (value ? scales.at(-1) : [1, ""]);
  return `${+(value / size).toPrecision(3)}${name}${{ "/s": "/s", cores: " cores" }[unit] ?? ""}`;
}

const signed = share => (share == null ? "–" : `${share >= 0 ? "+" : "−"}${Math.abs(100 * share).toFixed(1)}%`);
const ranged = ({ value, low, high }, show) => (low == null ? show(value) : `${show(value)} (${show(low)} to ${high == null ? "no limit" : show(high)})`);
const count = value => value?.toLocaleString("en");
const instant = seconds => new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

function elapsed(seconds) {
  if (seconds == null) return "–";
  const whole = Math.round(Math.abs(seconds));
  if (whole < 120) return `${+seconds.toPrecision(3)} s`;
  const [large, small] = whole < 7200 ? [[60, "min"], [1, "s"]] : whole < 172800 ? [[3600, "h"], [60, "min"]] : [[86400, "d"], [3600, "h"]];
  const rest = Math.floor((whole % large[0]) / small[0]);
  return `${seconds < 0 ? "−" : ""}${Math.floor(whole / large[0])} ${large[1]}${rest ? ` ${rest} ${small[1]}` : ""}`;
}

const isDark = () => (document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";

function showHeader(...items) {
  const flip = () => {
    document.documentElement.dataset.theme = isDark() ? "light" : "dark";
    repaintCharts();
  };
  document.getElementById("top").replaceChildren(element("strong", {}, "Throng"), ...items, element("button", { id: "theme", onclick: flip }, "Light / dark"));
}
