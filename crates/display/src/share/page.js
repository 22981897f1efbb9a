const search = document.getElementById("search");
const filters = [...document.querySelectorAll("nav input[type=checkbox]")];
const sections = [...document.querySelectorAll("section[data-kind]")].map((element) => ({
  element,
  filter: filters.find((filter) => filter.value === element.dataset.kind),
  entries: [...element.querySelectorAll("details")].map((entry) => ({ entry, text: entry.textContent.toLowerCase() })),
}));
const nodes = [...document.querySelectorAll("#graph a")];
const edges = [...document.querySelectorAll("#graph path")];
const entryOf = (node) => document.getElementById(node.getAttribute("href").slice(1));

function applyFilters() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const { element, filter, entries } of sections) {
    for (const { entry, text } of entries) {
      entry.hidden = !words.every((word) => text.includes(word));
    }
    element.hidden = !filter.checked || entries.every(({ entry }) => entry.hidden);
  }
  document.getElementById("nothing").hidden = !search.value || sections.some(({ element }) => !element.hidden);
  for (const node of nodes) {
    node.classList.toggle("faded", entryOf(node).hidden);
  }
}

function highlight(id) {
  for (const edge of edges) {
    edge.classList.toggle("lit", edge.dataset.ends.split(" ").includes(id));
  }
}

// The link jumps to the entry, which a filter may be hiding.
function reveal(entry) {
  sections.find(({ element }) => element.contains(entry)).filter.checked = true;
  if (entry.hidden) {
    search.value = "";
  }
  entry.open = true;
  applyFilters();
}

for (const node of nodes) {
  node.addEventListener("click", () => reveal(entryOf(node)));
  node.addEventListener("mouseenter", () => highlight(entryOf(node).id));
  node.addEventListener("focus", () => highlight(entryOf(node).id));
  node.addEventListener("mouseleave", () => highlight(null));
}
document.querySelector("nav").addEventListener("input", applyFilters);
applyFilters();
