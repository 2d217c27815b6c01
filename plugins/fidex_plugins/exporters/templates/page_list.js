// Only this many rules are laid out at a time, which keeps a page of thousands quick.
const STEP = 100;
const FILTERS = ["search", "class", "feature", "verdict"];

const body = document.querySelector("#rules tbody");
const headers = [...document.querySelectorAll("#rules thead th")];
const featureButtons = [...document.querySelectorAll("#features button")];
const rowsInOrder = [...body.rows];
const rules = rowsInOrder.map((row, position) => ({
  row,
  position,
  features: row.dataset.features.trim().split(" "),
}));
let matching = rules;
let shown = STEP;

function filter() {
  const [query, wantedClass, feature, verdict] = FILTERS.map((id) => byId(id).value);
  search(query, rules).forEach((nodes, k) => (rules[k].found = nodes));
  matching = rules.filter(
    (rule) =>
      rule.found &&
      (!wantedClass || rule.row.dataset.class === wantedClass) &&
      (!feature || rule.features.includes(feature)) &&
      (!verdict || rule.row.dataset.verdict === verdict),
  );
  for (const button of featureButtons) button.setAttribute("aria-pressed", button.value === feature);
  show(STEP);
  describe();
  remember();
}

// A line in the table's head, and so on each printed sheet, says what is left out or reordered.
function describe() {
  const active = FILTERS.map(byId)
    .filter((field) => field.value.trim())
    .map((field) => `${field.ariaLabel.toLowerCase()} “${field.selectedOptions?.[0].dataset.name ?? field.value}”`);
  const sorted = document.querySelector("[aria-sort]");
  const isReordered = sorted !== headers[0] || sorted.ariaSort !== "ascending";
  byId("otherwise").classList.toggle("filtered", active.length > 0);
  byId("active").textContent = [
    active.length && `Only ${matching.length} of ${rules.length} rules are shown: ${active.join(", ")}. Totals and the default are those of the whole set.`,
    isReordered && `Sorted by ${sorted.firstChild.ariaLabel ?? sorted.textContent.toLowerCase()}. ${byId("active").dataset.order}`,
  ].filter(Boolean).join(" ");
}

// Goes to a rule, also where the filters or the limit hide it.
function reveal(row) {
  if (!row.isConnected) {
    for (const id of FILTERS) byId(id).value = id === "search" ? `#${row.dataset.number}` : "";
    filter();
  }
  row.tabIndex = -1;
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: row.cells ? "center" : "start" });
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

function recall(fragment) {
  const set = new URLSearchParams(fragment.slice(1));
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
  for (const rule of matching.slice(0, shown)) {
    highlight(rule.row, rule.found);
    rows.append(rule.row);
  }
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
  reveal(next);
});
// Links within the page leave the address to the filters.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  if (link.hash.includes("=")) recall(link.hash);
  reveal(rowsInOrder[link.dataset.position] ?? byId(link.hash.includes("=") ? "rules" : link.hash.slice(1)));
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
addEventListener("beforeprint", () => {
  const [limit, closed] = [shown, document.querySelectorAll("details:not([open])")];
  for (const part of closed) part.open = true;
  show(rules.length);
  const restore = () => {
    for (const part of closed) part.open = false;
    show(limit);
  };
  addEventListener("afterprint", restore, { once: true });
});
addEventListener("hashchange", () => recall(location.hash));
recall(location.hash);
document.body.classList.add("ready");
