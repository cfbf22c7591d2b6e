"use strict";

// Every row of a sortable table has a tbody of its own, so that a session's diagram moves with it.
for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => onActivate(heading, () => sort(table, headings, column)));
  headings.forEach((heading) => (heading.tabIndex = 0));
}

function sort(table, headings, column) {
  const cellOf = (body) => body.rows[0].cells[column];
  const bodies = [...table.tBodies];
  const numeric = bodies.some((body) => "sort" in cellOf(body).dataset);
  const was = headings[column].ariaSort;
  const descending = was ? was === "ascending" : numeric;
  headings.forEach((heading) => (heading.ariaSort = null));
  headings[column].ariaSort = descending ? "descending" : "ascending";

  const byName = new Intl.Collator(undefined, { numeric: true }).compare;
  const compare = numeric
    ? (first, second) => cellOf(first).dataset.sort - cellOf(second).dataset.sort
    : (first, second) => byName(cellOf(first).textContent, cellOf(second).textContent);
  table.append(...bodies.sort((first, second) => (descending ? -1 : 1) * compare(first, second)));
}

function onActivate(element, act) {
  element.addEventListener("click", act);
  element.addEventListener("keydown", (event) => event.key === "Enter" && act());
}

const sessions = [...document.querySelectorAll("tr.session")];

function setOpen(row, open) {
  row.ariaExpanded = open;
  row.nextElementSibling.hidden = !open;
}

sessions.forEach((row) => onActivate(row, () => setOpen(row, row.nextElementSibling.hidden)));

document.getElementById("search")?.addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
  let matches = 0;
  for (const row of sessions) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
    row.parentNode.hidden = !words.every((word) => text.includes(word));
    matches += !row.parentNode.hidden;
  }
  document.getElementById("matches").textContent = words.length ? `${matches} of ${sessions.length}` : "";
});

// A link to a session or to a finding opens it.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.matches("details")) target.open = true;
  if (target?.matches("tbody")) {
    target.hidden = false;
    setOpen(target.rows[0], true);
  }
  target?.scrollIntoView();
}

document.addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
reveal(location.hash);
