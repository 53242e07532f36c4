// The table, and a filter for each of its columns.
"use strict";
const collator = new Intl.Collator(undefined, { numeric: true });

function drawHeadings(onSort) {
  for (const column of columns) {
    const button = element("button", { title: column.meaning ?? "", onclick: () => onSort(column) }, column.heading);
    document.querySelector("thead tr").append(element("th", { className: column.kind }, button));
  }
}

function drawTable(rules, sort, picked, onPick) {
  document.querySelectorAll("th").forEach((heading, place) => {
    heading.ariaSort = columns[place] !== sort.column ? null : sort.descending ? "descending" : "ascending";
  });
  const rows = rules.map((rule) => {
    const cells = columns.map((column) => {
      const contents = column.kind === "items" ? chips(column, rule) : [column.cells[rule]];
      return element("td", { className: column.kind }, ...contents);
    });
    return element("tr", { className: rule === picked ? "picked" : "", onclick: () => onPick(rule) }, ...cells);
  });
  document.querySelector("tbody").replaceChildren(...rows);
}

/** Gaps go last in either direction. */
function sorted(rules, { column, descending }) {
  const keys = column.values ?? column.cells.map(String);
  const compare = column.values ? (a, b) => (a > b) - (a < b) : collator.compare;
  const isGap = (rule) => column.cells[rule] === "";
  return [...rules].sort((a, b) => isGap(a) - isGap(b) || (descending ? -1 : 1) * compare(keys[a], keys[b]));
}

/** Adds the column's controls to the page, and gives their test of a rule. */
function addFilter(column) {
  if (column.kind === "number") {
    const [least, most] = ["min", "max"].map((end) =>
      element("input", { type: "number", step: "any", placeholder: end, ariaLabel: `${end} ${column.heading}` }));
    byId("filters").append(element("div", {}, element("span", {}, column.heading, column.isShare ? ", %" : ""), least, most));
    const limit = (input) => Number((input.valueAsNumber / (column.isShare ? 100 : 1)).toPrecision(15));
    return (rule) =>
      (!least.value || column.values[rule] >= limit(least)) && (!most.value || column.values[rule] <= limit(most));
  }
  const choices = [...new Set(column.cells)].sort(collator.compare);
  const options = [column === groups ? "All groups" : "any", ...choices].map((text) => new Option(text || "(none)"));
  const menu = element("select", { ariaLabel: column.heading }, ...options);
  if (column === groups) byId("groups").append(menu);
  else byId("filters").append(element("div", {}, element("span", {}, column.heading), menu));
  return (rule) => !menu.selectedIndex || column.cells[rule] === choices[menu.selectedIndex - 1];
}
