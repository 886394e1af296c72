// A metric against a factor: each trial, the means with their intervals, and any forecast.

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children.flat(4).filter(Boolean));
  return made;
}

// Round numbers from the one at or below `least` to the one at or above `most`.
function roundTicks(least, most) {
  const rough = (most - least || Math.abs(most) || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(factor => factor * power >= rough);
  const [first, last] = [Math.floor(least / step), Math.ceil(most / step)];
  return Array.from({ length: Math.max(last - first, 1) + 1 }, (_, at) => (first + at) * step);
}

// A series has `levels` of {label, load, values, mean}, and may have a `forecast`. A band is [from, to] along the factor.
function plot(title, [factor, factorUnit], unit, series, bands = []) {
  const [width, height, left, right, top, bottom] = [560, 280, 70, 24, 10, 44];
  const levels = series.flatMap(one => one.levels);
  const labels = levels.some(level => level.load == null) && [...new Set(levels.map(level => level.label))];
  const place = level => (labels ? labels.indexOf(level.label) : level.load);
  const curves = series.flatMap(one => one.forecast?.curve ?? []).filter(point => point[1] != null);
  const [xs, ys] = [[...levels.map(place), ...curves.map(point => point[0])], [...levels.flatMap(level => [level.mean.value, ...level.values]), ...curves.map(point => point[1])]];
  // A wide interval runs off the plot, so that it cannot flatten the measurements.
  const highest = Math.max(...ys);
  const bounds = [...levels.map(level => level.mean.high), ...curves.map(point => point[3])].filter(high => high != null && high < 1.5 * highest);
  const xTicks = labels ? labels.map((_, at) => at) : roundTicks(Math.min(...xs), Math.max(...xs));
  const yTicks = roundTicks(0, unit === "share" ? 1 : Math.max(highest, ...bounds));
  const pad = labels ? 0.5 : 0.03 * (xTicks.at(-1) - xTicks[0]);
  const x = value => left + ((width - left - right) * (value - xTicks[0] + pad)) / (xTicks.at(-1) - xTicks[0] + 2 * pad);
  const y = value => height - bottom - (height - top - bottom) * Math.min(Math.max((value ?? Infinity) / yTicks.at(-1), 0), 1);
  const path = points => `M${points.map(([across, up]) => `${x(across)} ${y(up)}`).join("L")}`;
  const colour = at => `color: light-dark(${COLOURS[at % COLOURS.length]})`;
  // An end that is off the plot, or has no limit, gets an arrowhead in place of a cap.
  const interval = (across, { low, high }) => {
    const [isLowOpen, isHighOpen] = [low < 0, (high ?? Infinity) > yTicks.at(-1)];
    const end = (bound, isOpen, back) => (isOpen ? `M${across - 4} ${y(bound) + back}l4 ${-back}l4 ${back}` : `M${across - 5} ${y(bound)}h10`);
    return shape("path", { class: `mark interval${isLowOpen || isHighOpen ? " open" : ""}`, d: `M${across} ${y(low)}V${y(high)}${end(low, isLowOpen, -6)}${end(high, isHighOpen, 6)}` });
  };
  const drawn = ({ levels, forecast }, at) => {
    const curve = forecast?.curve.filter(point => point[1] != null) ?? [];
    const shift = labels ? (at - (series.length - 1) / 2) * 10 : 0;
    return shape("g", { style: colour(at), transform: `translate(${shift})` },
      curve.length > 1 && [
        shape("path", { class: "fill", opacity: 0.14, d: path([...curve.map(point => [point[0], point[2] ?? 0]), ...curve.toReversed().map(point => [point[0], point[3]])]) }),
        shape("path", { class: "mark", "stroke-dasharray": "6 4", d: path(curve) }),
      ],
      !labels && !forecast && shape("path", { class: "mark", opacity: 0.5, d: path(levels.map(level => [level.load, level.mean.value]).sort((a, b) => a[0] - b[0])) }),
      levels.map(level => {
        const [across, { value, low }] = [x(place(level)), level.mean];
        return shape("g", {}, shape("title", {}, `${level.label}: ${ranged(level.mean, value => amount(value, unit))}`),
          level.values.map(one => shape("circle", { class: "fill", opacity: 0.35, cx: across, cy: y(one), r: 2.5 })),
          low != null && interval(across, level.mean),
          shape("circle", { class: "fill", cx: across, cy: y(value), r: 4 }));
      }));
  };
  const every = Math.ceil(xTicks.length / 8);
  const picture = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title}. The table has its values.` },
    yTicks.map(tick => [shape("path", { class: "rule", d: `M${left} ${y(tick)}H${width - right}` }), shape("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, amount(tick, unit))]),
    xTicks.map((tick, at) => at % every === 0 && shape("text", { x: x(tick), y: height - bottom + 18, "text-anchor": "middle" },
      labels ? labels[tick].replace(`${factor} `, "").slice(0, 72 / Math.min(labels.length, 8)) : amount(tick, factorUnit))),
    shape("text", { x: (left + width - right) / 2, y: height - 6, "text-anchor": "middle" }, factor),
    bands.map(([from, to]) => shape("rect", { style: "fill: var(--doubt)", opacity: 0.25, x: x(from), width: Math.max(x(to) - x(from), 2), y: top, height: height - top - bottom })),
    series.map(drawn));
  const legend = series.map((one, at) => one.series && element("span", { style: colour(at) }, `● ${one.series}`));
  return element("div", { class: "card plot" }, element("h3", {}, title), picture, element("div", { class: "row faint" }, legend));
}
