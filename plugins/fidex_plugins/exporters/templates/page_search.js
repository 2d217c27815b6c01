"use strict";

// A search matches whole words, numbers and signs, so "Male" is not found in "Female".
const TOKEN = /[<>]=?|(?<![\p{L}\p{N}])-?\d+(?:\.\d+)?(?:e[+-]?\d+)?(?![\p{L}\p{N}])|[\p{L}\p{N}\p{M}]+|[^\s_,"(){}]/gu;
const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/;

const byId = (id) => document.getElementById(id);

// Each token has a space on both sides, so that a phrase is found by `includes`.
function tokens(text) {
  const found = text.toLowerCase().replace("≤", "<=").replace("≥", ">=").match(TOKEN) ?? [];
  return ` ${found.map((token) => (NUMBER.test(token) ? Number(token) : token)).join(" ")} `;
}

// The low end of a range, as in "43 < age <= 60", is also found as "age > 43".
function searchable(row) {
  const lowEnds = [...row.querySelectorAll(".if b")].map((name) => {
    const [, bound, sign] = name.previousSibling?.textContent.match(/^\(?(.+) <(=?) $/) ?? [];
    return bound ? `| ${name.textContent} >${sign} ${bound}` : "";
  });
  return tokens(`${row.querySelector(".if p").textContent} then ${row.cells[2].textContent} ${lowEnds.join(" ")}`);
}

// Returns a test of one rule. Each phrase between "and"s must be found.
function searchFor(query, rules) {
  const tests = query.split(/\sand\s/i).map((phrase) => {
    const [, named, number] = phrase.trim().match(/^(#|rule)?\s*(\d+)\.?$/i) ?? [];
    const isNumbered = (rule) => rule.position + 1 === Number(number);
    if (named) return isNumbered;
    let wanted = tokens(phrase);
    // A last word that no rule has is still being typed. So may a sign be.
    const last = wanted.slice(wanted.lastIndexOf(" ", wanted.length - 2));
    const isUnknown = /\p{L} $/u.test(last) && !rules.some((rule) => rule.text.includes(last));
    if (isUnknown || /[ <>] $/.test(wanted)) wanted = wanted.slice(0, -1);
    return (rule) => isNumbered(rule) || rule.text.includes(wanted);
  });
  return (rule) => tests.every((test) => test(rule));
}
