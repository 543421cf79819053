// Making the page's elements. Text only ever becomes text nodes, so nothing that she reads or writes can be markup.

export const byId = (id) => document.getElementById(id);
export const number = (value, digits = 0) =>
  Number(value).toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
export const compact = (value) => Number(value).toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

// It leaves alone what has not changed, so that text stays selected.
export function fill(id, ...children) {
  const fresh = byId(id).cloneNode(false);
  fresh.append(...children);
  if (!fresh.isEqualNode(byId(id))) byId(id).replaceChildren(...fresh.childNodes);
}

export function table(id, rows, otherwise) {
  const shown = rows.length ? rows : [[make("span", "quiet", otherwise), ""]];
  fill(id, ...shown.map((cells) => make("tr", "", ...cells.map((cell) => make("td", "", cell)))));
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// A line through points of [x, y], with y on a log scale.
export function chart(id, points, label, otherwise) {
  if (!points.length) return fill(id, make("p", "quiet", otherwise));
  const [width, height, left, bottom, edge] = [byId(id).clientWidth, 190, 48, 24, 8];
  const xs = points.map(([x]) => x), logs = points.map(([, y]) => Math.log(y));
  const [first, last, low, high] = [xs[0], xs.at(-1), Math.min(...logs) - 0.05, Math.max(...logs) + 0.05];
  const across = (x) => left + (last > first ? (x - first) / (last - first) : 1) * (width - left - edge);
  const up = (log) => edge + ((high - log) / (high - low)) * (height - bottom - edge);
  const levels = [0, 1, 2, 3].map((step) => low + ((high - low) * step) / 3);
  const picture = shape(
    "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `now ${number(points.at(-1)[1], 1)}` },
    ...levels.flatMap((log) => [
      shape("line", { x1: left, x2: width - edge, y1: up(log), y2: up(log) }),
      shape("text", { x: left - 8, y: up(log) + 4, "text-anchor": "end" }, compact(Math.exp(log))),
    ]),
    shape("text", { x: left, y: height - 4 }, last > first ? label(first) : ""),
    shape("text", { x: width - edge, y: height - 4, "text-anchor": "end" }, label(last)),
    shape("polyline", { points: xs.map((x, at) => `${across(x)},${up(logs[at])}`).join(" ") }),
    shape("circle", { cx: across(last), cy: up(logs.at(-1)), r: 4 }),
  );
  fill(id, picture);
}
