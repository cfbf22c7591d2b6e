"use strict";

for (const list of document.querySelectorAll(".sortable")) {
  const headings = [...(list.tHead?.rows[0] ?? list.firstElementChild).children];
  const groups = [...list.querySelectorAll(":scope > :is(tbody, div)")];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => sort(groups, headings, column));
  });
}

function sort(groups, headings, column) {
  const rows = groups.flatMap((group) => [...group.children]);
  const cells = rows.map((row) => (row.cells ?? row.firstElementChild.children)[column]);
  const numeric = cells.some((cell) => "sort" in cell.dataset);
  const was = headings[column].ariaSort;
  const descending = was ? was === "ascending" : numeric;
  headings.forEach((heading) => (heading.ariaSort = null));
  headings[column].ariaSort = descending ? "descending" : "ascending";

  const keys = cells.map((cell) => (numeric ? Number(cell.dataset.sort ?? 0) : cell.textContent));
  const compare = numeric ? (a, b) => a - b : new Intl.Collator(undefined, { numeric: true }).compare;
  const order = [...rows.keys()].sort((a, b) => (descending ? -1 : 1) * compare(keys[a], keys[b]));
  const sizes = groups.map((group) => group.childElementCount);
  groups.forEach((group) => group.replaceChildren());
  groups.forEach((group, at) => group.append(...order.splice(0, sizes[at]).map((row) => rows[row])));
  hideEmptyGroups();
}

// A group keeps its height until it is looked at.
function hideEmptyGroups() {
  for (const group of document.querySelectorAll(".list > div")) {
    group.hidden = !group.querySelector(":scope > :not([hidden])");
  }
}

const search = document.getElementById("search");
const sessions = [...document.querySelectorAll(".list details")];
let texts;

// A line for each cell, each rule and the verdict.
function textOf(session) {
  const parts = [...session.firstElementChild.querySelectorAll("*"), session.querySelector(".verdict")];
  return `\n${parts.map((part) => part.textContent.toLowerCase()).join("\n")}\n`;
}

function narrow(query) {
  search.value = query;
  texts ??= sessions.map(textOf);
  // A word in quotes must be a whole line, so that "open" is the end and not a part of a name.
  const plain = query.toLowerCase().replaceAll("`", "");
  const words = plain.split(/\s+/).filter(Boolean).map((word) => word.replace(/^"(.+)"$/, "\n$1\n"));
  sessions.forEach((session, at) => (session.hidden = !words.every((word) => texts[at].includes(word))));
  hideEmptyGroups();
  const matches = sessions.filter((session) => !session.hidden).length;
  document.getElementById("matches").textContent = words.length ? `${matches} of ${sessions.length}` : "";
}

if (search) {
  search.hidden = false;
  search.addEventListener("input", () => narrow(search.value));
}

// Opens what an address names. Scrolling is left to the browser, which first notes where Back is to lead.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  const holder = target?.closest("details");
  const wasHidden = holder?.hidden;
  if (holder) [holder.hidden, holder.open] = [false, true];
  if (wasHidden) hideEmptyGroups();
  return wasHidden ? target : null;
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link?.dataset.search) narrow(`"${link.dataset.search}"`);
  if (link) reveal(link.hash);
});
// The browser could not scroll to a row that the search hid.
addEventListener("hashchange", () => reveal(location.hash)?.scrollIntoView());
reveal(location.hash);
