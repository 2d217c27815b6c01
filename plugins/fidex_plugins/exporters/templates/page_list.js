// Only this many rules are laid out at a time, which keeps a page of thousands quick.
const STEP = 100;
const FILTERS = ["search", "class", "feature"];

const body = document.querySelector("#rules tbody");
const headers = [...document.querySelectorAll("#rules thead th")];
const featureButtons = [...document.querySelectorAll("#features button")];
const rowsInOrder = [...body.rows];
const rules = rowsInOrder.map((row, position) => ({
  row,
  position,
  text: searchable(row),
  features: row.dataset.features.trim().split(" "),
}));
let matching = rules;
let shown = STEP;

function filter() {
  const [query, wantedClass, feature] = FILTERS.map((id) => byId(id).value);
  const isFound = searchFor(query, rules);
  matching = rules.filter(
    (rule) =>
      (!wantedClass || rule.row.dataset.class === wantedClass) &&
      (!feature || rule.features.includes(feature)) &&
      isFound(rule),
  );
  for (const button of featureButtons) button.setAttribute("aria-pressed", button.value === feature);
  show(STEP);
  remember();
}

// The address holds the filters, so that they outlast a reload and can be sent on.
function remember() {
  const set = FILTERS.map((id) => [id, byId(id).value]).filter(([, value]) => value);
  const fragment = String(new URLSearchParams(set));
  if (fragment === location.hash.slice(1)) return;
  try {
    history.replaceState(null, "", `${location.href.split("#")[0]}#${fragment}`);
  } catch {
    // A sandboxed frame has no address of its own.
  }
}

function recall() {
  const set = new URLSearchParams(location.hash.slice(1));
  for (const id of FILTERS) byId(id).value = set.get(id) ?? "";
  filter();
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
  const table = body.parentElement;
  if (table.getBoundingClientRect().top < 0) table.scrollIntoView();
}

function show(limit) {
  shown = limit;
  const rows = new DocumentFragment();
  body.replaceChildren();
  for (const rule of matching.slice(0, shown)) rows.append(rule.row);
  body.append(rows);
  const [found, all] = [matching, rules].map((list) => list.length.toLocaleString("en"));
  const first = shown < matching.length ? `, first ${shown.toLocaleString("en")} shown` : "";
  byId("count").textContent = `${found} of ${all}${first}`;
  byId("nothing").hidden = matching.length > 0;
  byId("more").hidden = shown >= matching.length;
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
let shownOnScreen = STEP;
addEventListener("beforeprint", () => {
  shownOnScreen = shown;
  show(rules.length);
});
addEventListener("afterprint", () => show(shownOnScreen));
addEventListener("hashchange", recall);
recall();
document.body.classList.add("ready");
