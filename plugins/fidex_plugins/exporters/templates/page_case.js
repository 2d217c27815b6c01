// Answers a typed case as RuleSet.predict does. A gap is null, and a value that is unreadable NaN.
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const decimal = (text) => (DECIMAL.test(text) && isFinite(text) ? Number(text) : NaN);
// Dates, times and durations are microseconds.
const READERS = {
  number: decimal,
  category: Number,
  date: (text) => Date.parse(`${text}Z`) * 1000,
  time: (text) => Date.parse(`1970-01-01T${text}Z`) * 1000,
  duration: (text) => Math.round(decimal(text) * 1e6),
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

function addUp(logic, values) {
  const fired = [...logic.rules.keys()].filter((k) => logic.rules[k][2].every((test) => holds(test, values)));
  const sum = fired.reduce((total, k) => total + logic.rules[k][0], logic.fallback);
  for (const k of fired) rowsInOrder[k].classList.add("decides");
  byId("answer").textContent = sum.toLocaleString("en-US", { maximumSignificantDigits: 12 });
  byId("because").textContent = ["The base", ...fired.map((k) => `rule ${k + 1}`)].join(" + ");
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
  byId("answer").textContent = byId("because").textContent = "";
  const unread = fields[values.findIndex(Number.isNaN)];
  if (unread) {
    const hint = unread.type === "text" ? "a number such as 1234.5" : "complete";
    byId("because").textContent = `${unread.labels[0].firstChild.textContent} is not ${hint}.`;
    return;
  }
  if (logic.isSum) return addUp(logic, values);
  const [label, position, firing] = decide(logic, values);
  const row = rowsInOrder[position] ?? byId("otherwise");
  row.classList.add("decides");
  const rule = `${position + 1}: ${[...row.querySelectorAll(".if p > span")].map((part) => part.textContent).join(" ")}`;
  byId("answer").textContent = logic.classes[label];
  byId("because").textContent =
    position < 0 ? "No rule fires, so this is the default."
    : logic.isList || firing === 1 ? `Decided by rule ${rule}`
    : `${firing} rules fire and vote. The first for this answer is rule ${rule}`;
}

if (byId("logic")) {
  const logic = JSON.parse(byId("logic").textContent);
  byId("case").addEventListener("input", () => answerCase(logic));
  byId("case").addEventListener("submit", (event) => event.preventDefault());
}
