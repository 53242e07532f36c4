// What the reader has chosen. The table and every chart are drawn from it.
"use strict";
const ROWS_AT_ONCE = 100;
const CHART_DELAY_MS = 200; // The charts are slower than the table, so they wait for a pause in typing.
const everyRule = isListed.map((_, rule) => rule);
const folded = (text) => text.normalize("NFKC").toLowerCase();
const wordColumns = columns.filter((column) => column.kind !== "number");
const wordsOf = everyRule.map((rule) => folded(wordColumns.flatMap((column) => column.cells[rule]).join("\n")));
const filters = columns.filter((column) => column.kind !== "items").map(addFilter);
const axes = (areSubstitutes ? [named("count"), strength] : [named("support"), named("confidence")])
  .map((column) => ({ column, range: null }));
const isBestHighest = (column) =>
  column.kind === "number" && !isPValue(column) && !(areSubstitutes && ["lift", "adjusted_lift"].includes(column.name));

let sort = { column: named(rankBy), descending: isBestHighest(named(rankBy)) };
let order = everyRule;
let nRows = ROWS_AT_ONCE;
let picked = null;
let chartTimer;
let isWidenedBySearch = false;

function matching() {
  const words = folded(byId("search").value).split(/\s+/);
  const isShort = byId("short").checked;
  const isInView = (rule) =>
    axes.every(({ column, range }) => !range || (range[0] <= column.values[rule] && column.values[rule] <= range[1]));
  return order.filter((rule) =>
    (!isShort || isListed[rule]) && words.every((word) => wordsOf[rule].includes(word))
    && filters.every((passes) => passes(rule)) && isInView(rule));
}

function redraw() {
  const shown = matching();
  if (!shown.includes(picked)) picked = null;
  drawRules(shown);
  clearTimeout(chartTimer);
  document.querySelector("main").ariaBusy = true;
  chartTimer = setTimeout(drawCharts, CHART_DELAY_MS, shown);
}

function drawRules(shown) {
  const total = byId("short").checked ? isListed.filter(Boolean).length : everyRule.length;
  byId("matches").value = `${shown.length.toLocaleString("en")} of ${total.toLocaleString("en")} rules`;
  byId("explanation").replaceChildren(...(shown.length ? explanation(picked ?? shown[0]) : ["No rule matches."]));
  byId("more").hidden = shown.length <= nRows;
  byId("tip").hidden = true;
  // A rule that was picked in a chart gets a row, however far down it is.
  drawTable(shown.filter((rule, place) => place < nRows || rule === picked), sort, picked, pick);
}

function drawCharts(shown) {
  drawBars(shown, sort.column.values && !isPValue(sort.column) ? sort.column : strength, picked);
  drawScatter(shown, axes, picked);
  drawNetwork(shown, picked);
  drawMatrix(shown, picked);
  document.querySelector("main").ariaBusy = null;
}

function pick(rule) {
  picked = rule;
  redraw();
}

function sortBy(column) {
  sort = { column, descending: column === sort.column ? !sort.descending : isBestHighest(column) };
  order = sorted(everyRule, sort);
  redraw();
}

/** A search covers every rule in the page, and gives the short list back when it is over. */
function followSearch() {
  const isSearching = Boolean(byId("search").value.trim());
  if (isSearching && !isWidenedBySearch && byId("short").checked) isWidenedBySearch = byId("all").checked = true;
  if (!isSearching && isWidenedBySearch) [isWidenedBySearch, byId("short").checked] = [false, true];
}

function showTip({ points, event }) {
  const tip = byId("tip");
  tip.replaceChildren(...summary(points[0].customdata));
  tip.hidden = false;
  const place = (pointer, size, room) => `${Math.max(pointer + 16 + size < room ? pointer + 16 : pointer - 16 - size, 0)}px`;
  tip.style.left = place(event.clientX, tip.offsetWidth, innerWidth);
  tip.style.top = place(event.clientY, tip.offsetHeight, innerHeight);
}

function listenToControls() {
  byId("search").addEventListener("input", followSearch);
  byId("controls").addEventListener("input", () => {
    nRows = ROWS_AT_ONCE;
    redraw();
  });
  byId("controls").addEventListener("submit", (event) => event.preventDefault());
  byId("unfold").addEventListener("click", () => {
    byId("filters").hidden = !byId("filters").hidden;
    byId("unfold").ariaExpanded = !byId("filters").hidden;
  });
  byId("clear").addEventListener("click", () => {
    byId("controls").reset();
    for (const axis of axes) axis.range = null;
    isWidenedBySearch = false;
    pick(null);
  });
  byId("more").addEventListener("click", () => {
    nRows *= 2;
    redraw();
  });
  ["x", "y"].map(byId).forEach((menu, place) => {
    menu.append(...numberColumns.map((column) => new Option(column.heading)));
    menu.selectedIndex = numberColumns.indexOf(axes[place].column);
    menu.addEventListener("change", () => {
      axes[place] = { column: numberColumns[menu.selectedIndex], range: null };
      redraw();
    });
  });
}

function listenToCharts() {
  for (const chart of document.querySelectorAll(".chart")) {
    chart.on("plotly_hover", showTip);
    chart.on("plotly_unhover", () => (byId("tip").hidden = true));
    chart.on("plotly_click", ({ points }) => {
      pick(points[0].customdata);
      const [row, frame] = [".picked", ".scroll"].map((selector) => document.querySelector(selector));
      frame.scrollTop = row.offsetTop - frame.clientHeight / 3;
    });
  }
  byId("scatter").on("plotly_relayout", (changes) => {
    if (!Object.keys(changes).some((key) => key.includes("range"))) return;
    zoomedRanges().forEach((range, place) => (axes[place].range = range));
    redraw();
  });
}

drawHeadings(sortBy);
listenToControls();
drawRules(matching());
drawCharts(matching());
listenToCharts();
