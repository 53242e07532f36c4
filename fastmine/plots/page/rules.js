// The page's rules, and their words. A rule is its row's number. Users' text goes only into text nodes.
"use strict";
const { columns, isListed, rankBy, areSubstitutes } = JSON.parse(document.getElementById("data").textContent);
const numberColumns = columns.filter((column) => column.kind === "number");
for (const column of numberColumns) column.values = column.values.map(Number);

const named = (name) => columns.find((column) => column.name === name && column.kind !== "group");
const groups = columns.find((column) => column.kind === "group");
const [antecedents, consequents] = [named("antecedent").cells, named("consequent").cells];
const strength = (areSubstitutes && named("adjusted_lift")) || named("lift");
const isPValue = (column) => ["p_value", "p_adjusted", "fisher"].includes(column.name);
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function chips(column, rule) {
  return column.cells[rule].flatMap((item) => [element("bdi", { className: `item ${column.name}` }, item), " "]);
}

/** The rule as a sentence. */
function explanation(rule) {
  const figure = (name) => element("b", {}, named(name).cells[rule] || "none");
  const has = (name) => named(name)?.cells[rule];
  const lift = has("adjusted_lift") ? "adjusted_lift" : "lift";
  return [
    ...(groups ? [element("b", {}, element("bdi", {}, groups.cells[rule]), ": ")] : []),
    areSubstitutes ? "Only " : "", figure("confidence"), " of the baskets with ", ...chips(named("antecedent"), rule),
    "also have ", ...chips(named("consequent"), rule), "(", figure("count"), " in all).",
    ...(has(lift) ? [" That is ", figure(lift), " times as many as if they were unrelated"] : []),
    has(lift) ? (lift === "lift" ? "." : ", in baskets of like size.") : "",
    ...(has("value") ? [" These items were worth ", figure("value"), " there."] : []),
    ...(has("customers") ? [" Customers who bought them together: ", figure("customers"), "."] : []),
  ];
}

/** The rule with all of its columns, for a hover label. */
function summary(rule) {
  const facts = columns.filter((column) => column.kind !== "items" && column.cells[rule]);
  return [
    element("p", {}, ...chips(named("antecedent"), rule), areSubstitutes ? "seldom with " : "→ ", ...chips(named("consequent"), rule)),
    element("dl", {}, ...facts.flatMap((column) => [element("dt", {}, column.heading), element("dd", {}, column.cells[rule])])),
  ];
}
