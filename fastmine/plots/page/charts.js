// The four charts. Each mark's `customdata` is its rule.
"use strict";
const MOST = { dots: 5000, bars: 10, nodes: 20, rows: 16, columns: 10 };
const COLOURS = { ink: "#1f2933", grid: "#e9edf1", edge: "#a9b4bf", bar: "#2f7fb0" };
const POWERS_OF_TEN = Array.from({ length: 13 }, (_, place) => 10 ** (place - 3));
const SCALE = [[0, "#f6cf72"], [0.33, "#ee8a3c"], [0.66, "#c5352f"], [1, "#5c1140"]];

/** Plotly reads tags and entities in every label. */
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** A long label loses its middle: product names differ at the ends. */
function cut(text, most) {
  const letters = [...text];
  const half = Math.floor(most / 2);
  return letters.length <= most ? text : `${letters.slice(0, half).join("")}…${letters.slice(1 - half).join("")}`;
}

const side = (items, most) => plain(cut(items.map((item) => cut(item, Math.max(most / items.length, 12))).join(" + "), most + 8));
const lead = (rule) => (groups ? `<b>${plain(cut(groups.cells[rule], 16))}:</b> ` : "");
const nodeKey = (rule, items) => JSON.stringify([groups?.cells[rule], items]);
const finite = (column, rules) => rules.map((rule) => column.values[rule]).filter(Number.isFinite);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const labelAxis = (labels, more) => ({
  tickvals: labels.map((_, place) => place), ticktext: labels, fixedrange: true, zeroline: false,
  automargin: true, gridcolor: COLOURS.grid, ...more,
});

function isLogarithmic(values) {
  const most = largest(values);
  return values.every((value) => value > 0) && values.some((value) => 30 * value < most);
}

function draw(id, traces, layout) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: COLOURS.ink };
  const buttons = id === "scatter" ? ["zoom2d", "pan2d", "autoScale2d", "toImage"] : ["toImage"];
  Plotly.react(
    id,
    traces.map((trace) => ({ hoverinfo: "none", ...trace })),
    { font, margin: { l: 8, r: 8, t: 24, b: 8 }, showlegend: false, hovermode: "closest", ...layout },
    { responsive: true, displaylogo: false, showTips: false, doubleClick: "autosize", modeBarButtons: [buttons] },
  );
}

function dots(rules, x, y, picked, size) {
  const most = largest(finite(named("count"), rules)) || 1;
  const isLog = isLogarithmic(finite(strength, rules)); // Or one vast lift leaves the others one colour.
  const ticks = isLog ? { tickvals: POWERS_OF_TEN.map(Math.log10), ticktext: POWERS_OF_TEN.map((power) => power.toLocaleString("en")) } : {};
  const colorbar = { title: { text: strength.heading, side: "top" }, thickness: 10, len: 0.7, outlinewidth: 0, ...ticks };
  const marker = {
    size: size ?? rules.map((rule) => 7 + 11 * Math.sqrt(named("count").values[rule] / most)),
    color: rules.map((rule) => strength.values[rule]).map(isLog ? Math.log10 : Number), colorscale: SCALE, reversescale: areSubstitutes,
    colorbar, showscale: finite(strength, rules).length > 0,
    opacity: 0.9, line: { color: COLOURS.ink, width: rules.map((rule) => (rule === picked ? 3 : 0)) },
  };
  return { type: "scatter", mode: "markers", x, y, customdata: rules, marker };
}

function drawBars(shown, column, picked) {
  const rules = shown.slice(0, MOST.bars);
  const most = largest(finite(column, rules).map(Math.abs)) || 1;
  const link = areSubstitutes ? "seldom with" : "→";
  const labels = rules.map((rule) => `${lead(rule)}${side(antecedents[rule], 44)}  <br>${link} ${side(consequents[rule], 40)}  `);
  const bars = {
    type: "bar", orientation: "h", customdata: rules, y: rules.map((_, place) => place), width: 0.62,
    x: rules.map((rule) => Math.max(-most, Math.min(column.values[rule], most))), // Infinity is a full bar.
    text: rules.map((rule) => column.cells[rule]), textposition: "auto", textangle: 0,
    marker: { color: rules.map((rule) => (rule === picked ? COLOURS.ink : COLOURS.bar)) },
  };
  draw("bars", [bars], {
    xaxis: { title: { text: plain(column.heading) }, showticklabels: false, showgrid: false, zeroline: false, fixedrange: true, automargin: true },
    yaxis: labelAxis(labels, { range: [MOST.bars - 0.5, -0.5], showgrid: false, tickfont: { size: 11 } }),
  });
}

/** Each axis has a `column`, and the `range` of it that is zoomed to, if any. */
function drawScatter(shown, axes, picked) {
  const rules = shown.slice(0, MOST.dots).reverse(); // The best are drawn on top.
  const [x, y] = axes.map(({ column }) => rules.map((rule) => column.values[rule]));
  const [xaxis, yaxis] = axes.map(({ column, range }) => {
    const isLog = isLogarithmic(column.values.filter(Number.isFinite));
    return {
      title: { text: plain(column.heading) }, type: isLog ? "log" : "linear", automargin: true, zeroline: false,
      gridcolor: COLOURS.grid, tickformat: column.isShare ? ".3~p" : isPValue(column) ? ".1~e" : ",.4~r",
      autorange: !range, range: range?.map((end) => (isLog ? Math.log10(end) : end)),
      nticks: isLog ? 3 : 7, // Given more, a log axis labels every digit, and the labels collide.
    };
  });
  byId("thinned").textContent = shown.length > rules.length ? `Only the first ${MOST.dots.toLocaleString("en")} rows are drawn.` : "";
  draw("scatter", [dots(rules, x, y, picked, rules.length > 200 ? 7 : 11)], { xaxis, yaxis });
}

/** The ranges of the scatter plot's axes, in the units of their columns. */
function zoomedRanges() {
  const { xaxis, yaxis } = byId("scatter").layout;
  return [xaxis, yaxis].map(({ autorange, range, type }) => (autorange ? null : range.map((end) => (type === "log" ? 10 ** end : end))));
}

/** The first rules whose items fit the network, each below the first with which it shares an item. */
function networkRules(shown) {
  const [left, right, families, familyOf] = [new Set(), new Set(), new Map(), new Map()];
  for (const rule of shown.slice(0, MOST.nodes)) {
    const [before, after] = [antecedents, consequents].map((sides) => sides[rule].map((item) => nodeKey(rule, item)));
    for (const key of before) left.add(key);
    for (const key of after) right.add(key);
    if (familyOf.size && Math.max(left.size, right.size) > MOST.nodes) break;
    const keys = [...before, ...after];
    familyOf.set(rule, Math.min(...keys.map((key) => families.get(key) ?? familyOf.size)));
    for (const key of keys) if (!families.has(key)) families.set(key, familyOf.get(rule));
  }
  return [...familyOf.keys()].sort((a, b) => familyOf.get(a) - familyOf.get(b));
}

/** Three columns, so that an edge never passes an item or a dot that is not its own. */
function drawNetwork(shown, picked) {
  const rules = networkRules(shown);
  const height = (place, n) => (place + 0.5) / n;
  const heights = rules.map((_, place) => height(place, rules.length));
  const mean = (values) => values.reduce((a, b) => a + b) / values.length;
  const edges = { type: "scatter", mode: "lines", x: [], y: [], hoverinfo: "skip", line: { color: COLOURS.edge, width: 1.2 } };
  const [yaxis, yaxis2] = [antecedents, consequents].map((sides, x) => {
    const nodes = new Map();
    rules.forEach((rule, place) => {
      for (const item of sides[rule]) {
        const key = nodeKey(rule, item);
        if (!nodes.has(key)) nodes.set(key, { label: `${x ? "" : lead(rule)}${plain(cut(item, 28))}`, dots: [] });
        nodes.get(key).dots.push(heights[place]);
      }
    });
    const ordered = [...nodes.values()].sort((a, b) => mean(a.dots) - mean(b.dots));
    const tickvals = ordered.map((_, place) => height(place, ordered.length));
    ordered.forEach((node, place) => {
      for (const dot of node.dots) {
        // The last stretch is level, or a steep edge would graze the dots above and below.
        edges.x.push(x, x ? 0.62 : 0.38, 0.5, null);
        edges.y.push(tickvals[place], dot, dot, null);
      }
    });
    return labelAxis(ordered.map((node) => node.label), { tickvals, range: [1, 0], showgrid: false, tickfont: { size: 11 } });
  });
  const marks = dots(rules, rules.map(() => 0.5), heights, picked);
  marks.marker.colorbar = { ...marks.marker.colorbar, orientation: "h", y: 0, yanchor: "top", len: 1 };
  draw("network", [edges, { ...marks, yaxis: "y2" }], {
    xaxis: { visible: false, range: [-0.02, 1.02], fixedrange: true },
    yaxis, yaxis2: { ...yaxis2, overlaying: "y", side: "right" },
  });
}

function drawMatrix(shown, picked) {
  const [rows, tops, rules, x, y] = [new Map(), new Map(), [], [], []];
  for (const rule of shown) {
    const [row, top] = [nodeKey(rule, antecedents[rule]), JSON.stringify(consequents[rule])];
    if ((!rows.has(row) && rows.size === MOST.rows) || (!tops.has(top) && tops.size === MOST.columns)) continue;
    if (!rows.has(row)) rows.set(row, { place: rows.size, label: lead(rule) + side(antecedents[rule], 34) });
    if (!tops.has(top)) tops.set(top, { place: tops.size, label: side(consequents[rule], 24) });
    rules.push(rule);
    x.push(tops.get(top).place);
    y.push(rows.get(row).place);
  }
  const labels = (places) => [...places.values()].map(({ label }) => label);
  draw("matrix", [dots(rules, x, y, picked)], {
    xaxis: labelAxis(labels(tops), { range: [-0.6, tops.size - 0.4], tickangle: -45, tickfont: { size: 11 } }),
    yaxis: labelAxis(labels(rows), { range: [rows.size - 0.4, -0.6], tickfont: { size: 11 } }),
  });
}
