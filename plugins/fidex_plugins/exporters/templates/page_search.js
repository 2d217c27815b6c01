"use strict";

// A search is read as conditions, by the same code that reads the printed ones.
const SIGN = /[<>!=]=?|(?<= )(?:not in|in|is)\b/g;
const AND = /\s(?:and\s|(?=then\s))(?![^{]*\})(?=(?:[^"]*"[^"]*")*[^"]*$)/;
const SECONDS = { day: 86400, days: 86400, h: 3600, min: 60, s: 1, ms: 1e-3, us: 1e-6 };

const byId = (id) => document.getElementById(id);
const folded = (text) => text.toLowerCase().replace(/[\s_]+/g, " ").replaceAll("≤", "<=").replaceAll("≥", ">=").trim();
const plain = (text) => folded(text.replaceAll('"', ""));
const words = (text) => ` ${text}`.replace(/[ \-([/]+/g, " ");
const withoutCommas = (text) => (/^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text) ? text.replaceAll(",", "") : text);

// A number, or a duration in seconds. Dates and times stay text, which sorts as they do.
function amount(text) {
  const [number, unit] = text.split(" ");
  const value = Number(withoutCommas(number)) * (unit ? SECONDS[unit] : 1);
  return Number.isNaN(value) ? text : value;
}

// What the words around a feature's name ask of it, as in "43 <" and "<= 60".
function meaning(before, after) {
  const [, sign = "", rest] = after.match(/^\s*(not in|in|is|[<>!=]=?)?\s*(.*)$/);
  const [, bound, orEqual] = before.match(/^(.+?)\s*<(=?)\s*$/) ?? [];
  const end = (text, isClosed) => ({ at: text ? amount(text) : undefined, isClosed });
  const isPoint = /^==?$/.test(sign);
  const values = sign.endsWith("in") ? (rest.replace(/^\{|\}$/g, "").match(/ ?".*?"(?=,|$)|(?:[^,]|,(?! ))+/g) ?? []) : [rest];
  return {
    sign,
    values: values.map(plain),
    isNegated: sign === "not in" || sign[0] === "!" || before.trim() === "not",
    low: bound ? end(bound, !!orEqual) : (sign[0] === ">" || isPoint) && end(rest, sign !== ">"),
    high: (sign[0] === "<" || isPoint) && end(rest, sign !== "<"),
  };
}

// A printed condition. Its `terms` are the words that find it alone, each with its nodes to mark.
function conditionOf(name) {
  const [before, after] = [name.previousSibling, name.nextSibling].map((node) => node?.data ?? "");
  const orMissing = after.endsWith(" or missing)");
  const test = orMissing ? after.slice(0, -12) : after;
  const read = meaning(folded(before.replace(/^\s*\(/, "")), folded(test));
  // Each category gets a node of its own, to be marked alone.
  const [, opening, several, one] = ("listed" in name.dataset && test.match(/^( (?:not )?in \{| !?= )(?:(?<=\{)(.+)\}|(.+))$/)) || [];
  const listed = (several?.match(/".*?"(?=, |$)|(?! )(?:[^,]|,(?! ))+/g) ?? (one ? [one] : [])).map((value) => new Text(value));
  if (opening) name.nextSibling.replaceWith(opening, ...listed.flatMap((node) => [", ", node]).slice(1), after.slice((opening + (several ?? one)).length));
  if (one) read.low = read.high = false;
  const nodes = [...name.parentElement.childNodes].filter((node) => node.nodeName !== "EM");
  const values = listed.map((node) => [plain(node.data), [node]]);
  const own = plain(name.textContent);
  // A statement such as `title contains "free"` is also found by its last two words, and its last.
  const word = name.textContent.match(/(contains "(.*)")$/)?.slice(1) ?? [];
  const names = after ? [own] : [own, ...word.slice(0, 1)].map((text) => (read.isNegated ? "not " : "") + plain(text));
  const bounds = [read.low, read.high].filter(Boolean).map((end) => String(end.at));
  const terms = [...names, ...word.slice(1).map(plain)].map((text) => [text, [name]]);
  terms.push(...values, ...(word.length ? [] : bounds.map((text) => [text, nodes])));
  for (const [end, step] of "whole" in name.dataset ? [[read.low, 1], [read.high, -1]] : []) {
    if (end && !end.isClosed) Object.assign(end, { at: end.at + step, isClosed: true });
  }
  return { ...read, name: own, orMissing, nodes, listed: values, terms };
}

function searchable(row) {
  const conditions = [...row.querySelectorAll(".if p b")].map(conditionOf);
  const others = [...row.querySelectorAll(".class, .doubt, .remark")];
  const terms = others.map((element) => [plain(element.textContent), [...element.childNodes]]);
  const answer = row.querySelector(".class");
  terms.push([`then ${plain(answer.textContent)}`, [...answer.childNodes]]);
  return { conditions, terms: [...conditions.flatMap((condition) => condition.terms), ...terms] };
}

// Whether the end `own` of a range lies at or within `asked`. `side` is 1 for low ends, or -1.
function isWithin(own, asked, side) {
  if (!asked || !own || asked.at === undefined) return !asked || !!own;
  if (own.at === asked.at) return asked.isClosed || !own.isClosed;
  return side > 0 ? own.at > asked.at : own.at < asked.at;
}

// The nodes to mark, if a rule's condition is what was asked for.
function meets(own, asked, isSame) {
  const isAny = asked.values.join("") === "" && !/[<>]/.test(asked.sign);
  if (isAny && asked.low?.at === undefined) return own.nodes;
  if (asked.sign === "is" && /missing$|^anything$/.test(asked.values[0])) {
    const isSaid = (own.sign === "is" && own.values[0] === asked.values[0]) || (own.orMissing && asked.values[0] === "missing");
    return isSaid ? own.nodes : [];
  }
  if (own.listed.length) {
    const named = own.listed.filter(([value]) => asked.values.some((wanted) => isSame(value, wanted)));
    if (/[<>]/.test(asked.sign)) return [];
    if (own.isNegated === asked.isNegated) return named.flatMap(([, nodes]) => nodes);
    return asked.isNegated && !named.length ? own.nodes : [];
  }
  if (!(own.low || own.high) || !(asked.low || asked.high)) return [];
  // A value must lie in the rule's range, and the rule's range in one that is asked for.
  const [inner, outer] = asked.sign[0] === "=" ? [asked, own] : [own, asked];
  return isWithin(inner.low, outer.low, 1) && isWithin(inner.high, outer.high, -1) ? own.nodes : [];
}

// For each rule, the nodes that answer one phrase. A name may hold a sign, so each is tried.
function find(phrase, rules, isSame) {
  const [, before, name, after = ""] = phrase.match(/^(-?[\d.][^<]*<=?)([^<=]+)(<.*)?$/) ?? [];
  const readings = [...phrase.matchAll(SIGN)].map(({ index }) => [phrase.slice(0, index), "", phrase.slice(index)]);
  const asked = [...readings, ...(name ? [[name, before, after]] : [])]
    .map(([name, ...around]) => ({ name: plain(name), ...meaning(...around) }));
  const [term, number] = [withoutCommas(plain(phrase)), phrase.match(/^(?:#|rule)? ?([1-9]\d*)\.?$/)?.[1]];
  return rules.map((rule) => [
    ...(rule.position + 1 === Number(number) ? rule.row.cells[0].childNodes : []),
    ...rule.terms.filter(([text]) => isSame(text, term)).flatMap(([, nodes]) => nodes),
    ...rule.conditions.flatMap((own) => asked.flatMap((one) => (isSame(own.name, one.name) ? meets(own, one, isSame) : []))),
  ]);
}

// For each rule, the nodes that match, or null. Each phrase between "and"s must be found.
function search(query, rules) {
  const whole = folded(query).replace(/^(else )?if /, "").replace(/ and$/, "");
  if (!whole) return rules.map(() => []);
  // Reading thousands of rules takes a moment, so it waits for the first search.
  for (const rule of rules) if (!rule.terms) Object.assign(rule, searchable(rule.row));
  const isAny = (found) => found.some((nodes) => nodes.length);
  const exactly = (phrase) => find(phrase.replace(/^\((.*) or missing\)$/, "$1"), rules, (text, wanted) => text === wanted);
  // Words that no rule has in full may be the start of others, unless they are quoted.
  const starts = (text, wanted) => text === wanted || (text.includes(wanted) && /\p{L}/u.test(wanted) && !text.startsWith("then ") && words(text).includes(words(wanted)));
  const isOneValue = AND.test(whole) && rules.some((rule) => rule.terms.some(([text]) => AND.test(text) && whole.endsWith(text)));
  const phrases = isOneValue && isAny(exactly(whole)) ? [whole] : whole.split(AND);
  const found = phrases.map((phrase) => {
    const exact = exactly(phrase);
    return isAny(exact) || /".*"/.test(phrase) ? exact : find(phrase, rules, starts);
  });
  return rules.map((_, k) => (found.every((nodes) => nodes[k].length) ? found.flatMap((nodes) => nodes[k]) : null));
}

function highlight(row, nodes) {
  for (const mark of row.querySelectorAll("mark.found")) mark.replaceWith(...mark.childNodes);
  for (const node of new Set(nodes)) {
    const mark = Object.assign(document.createElement("mark"), { className: "found" });
    node.replaceWith(mark);
    mark.append(node);
  }
}
