// Answers a typed case as RuleSet.predict does. A gap is null, and a value that is unreadable NaN.
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const decimal = (text) => (DECIMAL.test(text) && isFinite(text) ? Number(text) : NaN);
const MOST_NAMED = 20;
// Dates, times and durations are microseconds.
const READERS = {
  number: (text) => decimal(withoutCommas(text)),
  category: Number,
  date: (text) => Date.parse(`${text}Z`) * 1000,
  time: (text) => Date.parse(`1970-01-01T${text}Z`) * 1000,
  duration: (text) => Math.round(READERS.number(text) * 1e6),
};

function holds([field, gapPasses, first, second], values) {
  const value = values[field];
  if (value === null) return gapPasses;
  if (Array.isArray(first)) return first.includes(value) !== second;
  return value > (first ?? -Infinity) && value <= (second ?? Infinity);
}

// The class, the position of the rule that decides or -1, and the number of rules that fire.
function decide(logic, values) {
  const votes = logic.classes.map(() => 0);
  const fired = [];
  logic.rules.forEach(([label, weight, tests], position) => {
    if (!tests.every((test) => holds(test, values))) return;
    fired.push(position);
    votes[label] += weight;
  });
  if (!fired.length) return [logic.fallback, -1, 0];
  const label = logic.isList ? logic.rules[fired[0]][0] : votes.indexOf(Math.max(...votes));
  return [label, fired.find((position) => logic.rules[position][0] === label), fired.length];
}

function linkTo(position) {
  const link = Object.assign(document.createElement("a"), { href: "#rules", textContent: `rule ${position + 1}` });
  link.dataset.position = position;
  return link;
}

function addUp(logic, values) {
  const fired = [...logic.rules.keys()].filter((k) => logic.rules[k][2].every((test) => holds(test, values)));
  const sum = fired.reduce((total, k) => total + logic.rules[k][0], logic.fallback);
  for (const k of fired) rowsInOrder[k].classList.add("decides");
  byId("answer").textContent = sum.toLocaleString("en-US", { maximumSignificantDigits: 12 });
  byId("because").append("The base", ...fired.flatMap((k) => [" + ", linkTo(k)]));
}

function answerCase(logic) {
  const fields = [...byId("case").querySelectorAll("[data-kind]")];
  const values = fields.map((field) => {
    const text = field.value.trim();
    const value = field.validity.badInput ? NaN : text ? READERS[field.dataset.kind](text) : null;
    field.setAttribute("aria-invalid", Number.isNaN(value));
    return value;
  });
  for (const row of [...rowsInOrder, byId("otherwise")]) row.classList.remove("decides");
  for (const id of ["answer", "because", "empty"]) byId(id).textContent = "";
  const nameOf = (field) => field.labels[0].firstChild.textContent;
  const unread = fields[values.findIndex(Number.isNaN)];
  if (unread) {
    const hint = unread.type === "text" ? "a number such as 1234.5" : "complete";
    byId("because").textContent = `${nameOf(unread)} is not ${hint}.`;
    return;
  }
  const empty = fields.filter((_, k) => values[k] === null).map(nameOf);
  const others = empty.length > MOST_NAMED ? ` and ${empty.length - MOST_NAMED} more` : "";
  if (empty.length) byId("empty").textContent = `Empty, so taken as missing: ${empty.slice(0, MOST_NAMED).join(", ")}${others}.`;
  if (logic.isSum) return addUp(logic, values);
  const [label, position, firing] = decide(logic, values);
  const row = rowsInOrder[position] ?? byId("otherwise");
  row.classList.add("decides");
  byId("answer").textContent = logic.classes[label];
  if (position < 0) return byId("because").append("No rule fires, so this is the default.");
  const lead = logic.isList || firing === 1 ? "Decided by " : `${firing} rules fire and vote. The first for this answer is `;
  const premise = [...row.querySelectorAll(".if p > span")].map((part) => part.textContent).join(" ");
  byId("because").append(lead, linkTo(position), `: ${premise}`);
}

// The answer sticks to the top of the window, so the field in use must stay below it.
function keepInView({ target }) {
  if (!target.labels) return;
  const label = target.labels[0];
  label.style.scrollMarginTop = `${document.querySelector(".result").offsetHeight + 8}px`;
  label.scrollIntoView({ block: "nearest" });
}

if (byId("logic")) {
  const logic = JSON.parse(byId("logic").textContent);
  byId("case").addEventListener("input", () => answerCase(logic));
  for (const kind of ["input", "focusin"]) byId("case").addEventListener(kind, keepInView);
  byId("case").addEventListener("submit", (event) => event.preventDefault());
}
