// Sorting, filtering and searching. The fragment holds all three, so they outlast Back and a visit to a report.

const form = document.querySelector("form"), table = document.getElementById("cases");
const headings = [...table.tHead.rows[0].cells], rows = [...table.tBodies[0].rows];
const collator = new Intl.Collator("en", {numeric: true});
const FIGURES_FROM = 2, FIGURES_TO = 9;  // the columns that sort as numbers
let query;

/** All rows, by the column `sort`, backwards if that is negative. Empty cells come last either way. */
function sortedRows() {
  const sort = Number(query.get("sort")), column = Math.abs(sort);
  if (!column || !headings[column]) return rows;
  const compare = column >= FIGURES_FROM && column <= FIGURES_TO ? (a, b) => a - b : collator.compare;
  return rows
    .map(row => ({row, value: row.cells[column].dataset.value}))
    .sort((a, b) => a.value && b.value ? Math.sign(sort) * compare(a.value, b.value) : !a.value - !b.value)
    .map(({row}) => row);
}

function isWanted(row) {
  const only = query.get("only"), words = (query.get("search") ?? "").toLowerCase().split(/\s+/);
  const text = `${row.cells[1].textContent} ${row.cells[2].textContent}`.toLowerCase();
  return (!only || row.dataset.kinds.split(" ").includes(only)) && words.every(word => text.includes(word));
}

function show() {
  const sort = Number(query.get("sort")), order = sortedRows(), body = table.tBodies[0];
  form.elements.only.value = query.get("only") ?? "";
  form.elements.search.value = query.get("search") ?? "";
  headings.forEach((heading, column) => {
    heading.ariaSort = column && column === Math.abs(sort) ? (sort > 0 ? "ascending" : "descending") : null;
  });
  for (const row of rows) row.hidden = !isWanted(row);
  if ([...body.rows].some((row, index) => row !== order[index])) {
    body.replaceChildren();  // far quicker than moving each row
    body.append(...order);
  }
  for (const link of body.querySelectorAll("a")) link.href = `${link.getAttribute("href").split("#")[0]}${query.size ? "#" : ""}${query}`;
  const shown = rows.filter(row => !row.hidden).length;
  form.elements.shown.value = shown < rows.length ? `${shown} shown` : "";
}

function change(key, value) {
  value ? query.set(key, value) : query.delete(key);
  history.replaceState(null, "", `#${query}`);
  show();
}

/** A report's links say which case they come `from`, and whether to `step` on to the next or the previous one. */
function arrive() {
  query = new URLSearchParams(location.hash.slice(1));
  const from = rows.find(row => row.dataset.case === query.get("from")), step = Number(query.get("step"));
  query.delete("from");
  query.delete("step");
  show();
  if (!from) return;
  const reports = sortedRows().filter(row => row === from || (!row.hidden && row.querySelector("a")));
  const neighbour = step && reports[reports.indexOf(from) + step];
  if (neighbour) return location.replace(neighbour.querySelector("a").href);
  history.replaceState(null, "", `#${query}`);
  from.querySelector("th a")?.focus();
}

form.onsubmit = event => event.preventDefault();
form.oninput = ({target}) => change(target.name, target.value);
for (const button of table.tHead.querySelectorAll("button")) {
  const column = button.parentElement.cellIndex;
  // Ascending, descending, and then the order for review again.
  button.onclick = () => change("sort", {[column]: -column, [-column]: 0}[query.get("sort")] ?? column);
}
addEventListener("hashchange", arrive);
arrive();
