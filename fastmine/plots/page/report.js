"use strict";
const body = document.querySelector("tbody");
const headings = [...document.querySelectorAll("th")];
const search = document.getElementById("search");
const group = document.getElementById("group");
const collator = new Intl.Collator(undefined, { numeric: true });

const folded = (text) => text.normalize("NFKC").toLowerCase();
const rows = [...body.rows].map((row) => ({
  row,
  text: folded([...row.querySelectorAll("bdi")].map((label) => label.textContent).join("\n")),
}));

function filterRows() {
  const words = folded(search.value).split(/\s+/);
  let matches = 0;
  for (const { row, text } of rows) {
    const inGroup = !group?.value || row.dataset.group === group.value;
    row.hidden = !(inGroup && words.every((word) => text.includes(word)));
    matches += !row.hidden;
  }
  document.getElementById("matches").value =
    `${matches.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
}

function showGroup() {
  const sections = [...document.querySelectorAll(".charts")];
  for (const section of sections) section.hidden = section.dataset.group !== group.value;
  document.getElementById("uncharted").hidden = sections.some((section) => !section.hidden);
  filterRows();
}

function sortBy(heading) {
  const isNumber = heading.classList.contains("number");
  const was = heading.getAttribute("aria-sort");
  const descending = was ? was === "ascending" : isNumber;
  for (const other of headings) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");

  const keyed = rows.map(({ row }) => {
    const cell = row.cells[heading.cellIndex];
    return [isNumber ? Number(cell.dataset.value.replace("inf", "Infinity")) : cell.textContent, row];
  });
  const compare = isNumber ? (a, b) => (a > b) - (a < b) : collator.compare;
  // Undefined measures go last in either direction.
  keyed.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || (descending ? -1 : 1) * compare(a, b));
  body.replaceChildren();
  for (const [, row] of keyed) body.append(row);
}

for (const heading of headings) heading.addEventListener("click", () => sortBy(heading));
search.addEventListener("input", filterRows);
group?.addEventListener("change", showGroup);
filterRows();
