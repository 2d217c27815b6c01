"use strict";

// Only this many rules are laid out at a time, which keeps a page of thousands quick.
const STEP = 100;
const PICTURE_SIZE = 336;
const COLOURS = { above: "#e66101", below: "#1f78d1", between: "#2ca25f" };
const OUTLINES = {
  above: [[0, -1], [1, 0.8], [-1, 0.8]],
  below: [[0, 1], [1, -0.8], [-1, -0.8]],
  between: [[0, -1], [1, 0], [0, 1], [-1, 0]],
};

const byId = (id) => document.getElementById(id);
const normalised = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();

const body = document.querySelector("#rules tbody");
const headers = [...document.querySelectorAll("#rules thead th")];
const featureButtons = [...document.querySelectorAll("#features button")];
const pictures = byId("pictures") && JSON.parse(byId("pictures").textContent);
const rules = [...body.rows].map((row, position) => ({
  row,
  position,
  text: normalised(`${row.cells[1].textContent} then ${row.cells[2].textContent}`),
  features: row.dataset.features.trim().split(" "),
  undrawn: row.querySelector("canvas"),
}));
let matching = rules;
let shown = STEP;

function filter() {
  const phrases = normalised(byId("search").value).split(" and ");
  const wantedClass = byId("class").value;
  const feature = byId("feature").value;
  matching = rules.filter(
    (rule) =>
      (!wantedClass || rule.row.dataset.class === wantedClass) &&
      (!feature || rule.features.includes(feature)) &&
      phrases.every((phrase) => rule.text.includes(phrase)),
  );
  for (const button of featureButtons) button.setAttribute("aria-pressed", button.value === feature);
  show(STEP);
}

function sortBy(header) {
  const current = header.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : header.classList.contains("number");
  for (const other of headers) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  for (const rule of rules) {
    const value = rule.row.dataset[header.dataset.key];
    // A rule without this figure goes last, either way.
    rule.rank = value === undefined ? Infinity : Number(value) * (descending ? -1 : 1);
  }
  rules.sort((a, b) => a.rank - b.rank || a.position - b.position);
  filter();
}

function show(limit) {
  shown = limit;
  const rows = new DocumentFragment();
  body.replaceChildren();
  for (const rule of matching.slice(0, shown)) {
    if (rule.undrawn) drawRule(rule.undrawn, rule.position);
    rule.undrawn = null;
    rows.append(rule.row);
  }
  body.append(rows);
  const [found, all] = [matching, rules].map((list) => list.length.toLocaleString("en"));
  const first = shown < matching.length ? `, first ${shown.toLocaleString("en")} shown` : "";
  byId("count").textContent = `${found} of ${all}${first}`;
  byId("nothing").hidden = matching.length > 0;
  byId("more").hidden = shown >= matching.length;
}

// Returns a context whose unit is one pixel of the image.
function prepare(canvas) {
  const scale = PICTURE_SIZE / Math.max(pictures.width, pictures.height);
  canvas.width = Math.ceil(pictures.width * scale);
  canvas.height = Math.ceil(pictures.height * scale);
  const context = canvas.getContext("2d");
  context.scale(scale, scale);
  return context;
}

function drawBackdrop(context, encoded) {
  const { width, height } = pictures.backdrops;
  const image = new ImageData(width, height);
  [...atob(encoded)].forEach((letter, place) => {
    const grey = letter.charCodeAt(0);
    image.data.set([grey, grey, grey, 255], 4 * place);
  });
  const small = new OffscreenCanvas(width, height);
  small.getContext("2d").putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(small, 0, 0, pictures.width, pictures.height);
}

function drawRule(canvas, position) {
  const context = prepare(canvas);
  const backdrop = pictures.backdrops?.greys[position];
  if (backdrop) drawBackdrop(context, backdrop);
  const radius = Math.max(pictures.width, pictures.height) / 26;
  context.strokeStyle = "white";
  context.lineWidth = radius / 6;
  for (const [place, side] of pictures.marks[position]) {
    const x = (place % pictures.width) + 0.5;
    const y = Math.floor(place / pictures.width) + 0.5;
    context.beginPath();
    for (const [dx, dy] of OUTLINES[side]) context.lineTo(x + dx * radius, y + dy * radius);
    context.closePath();
    context.fillStyle = COLOURS[side];
    context.fill();
    context.stroke();
  }
}

function drawHeatmap(canvas) {
  const counts = new Map();
  for (const [place] of pictures.marks.flat()) counts.set(place, (counts.get(place) ?? 0) + 1);
  const most = [...counts.values()].reduce((a, b) => Math.max(a, b), 1);
  const context = prepare(canvas);
  context.fillStyle = "#ffd166";
  for (const [place, count] of counts) {
    context.globalAlpha = 0.1 + (0.9 * count) / most;
    context.fillRect(place % pictures.width, Math.floor(place / pictures.width), 1, 1);
  }
}

byId("filters").addEventListener("input", filter);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("more").addEventListener("click", () => {
  const next = matching[shown].row;
  show(shown * 2);
  next.tabIndex = -1;
  next.focus();
});
for (const header of headers) header.firstChild.addEventListener("click", () => sortBy(header));
for (const button of featureButtons) {
  button.addEventListener("click", () => {
    byId("feature").value = byId("feature").value === button.value ? "" : button.value;
    filter();
    byId("filters").scrollIntoView({ block: "nearest" });
  });
}
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.closest("input, select")) {
    event.preventDefault();
    byId("search").focus();
  }
});
if (pictures) drawHeatmap(byId("heatmap"));
filter();
document.body.classList.add("ready");
