// Searches the columns that viewing/search.py wrote. Names go into the page only as text.
const MOST_ROWS = 50;
const items = JSON.parse(document.getElementById("items").textContent);

// Accents and case are folded, so that "bjork" finds Björk.
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
const ids = items.ids.map(fold);
const names = ids.map((_, item) => fold(items.names[item]));
const count = (number) => number.toLocaleString("en");

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function cell(label, ...children) {
  const made = element("td", ...children);
  made.dataset.label = label;
  return made;
}

function row(item) {
  const [name, id] = [items.names[item], items.ids[item]];
  const neighbours = items.neighbours[item].map((neighbour, rank) =>
    element("span", element("bdi", items.names[neighbour]), " ", element("small", items.similarities[item][rank])));
  return element("tr",
    element("th", element("b", element("bdi", name)), " ", element("small", id === name ? "" : `id ${id}`)),
    cell("Listeners", count(items.listeners[item])),
    cell("Neighbours", ...(neighbours.length ? neighbours : ["none"])));
}

function summary(found) {
  if (found > MOST_ROWS) return `The ${MOST_ROWS} most popular of ${count(found)}`;
  if (found) return `${found} of ${count(ids.length)}`;
  if (ids.length === items.total) return "No item of this run matches.";
  return `No match among the ${count(ids.length)} most popular items. It may be one of the others.`;
}

function search(text) {
  const query = fold(text);
  const exact = (item) => names[item] === query || ids[item] === query;
  const found = [...ids.keys()].filter((item) => names[item].includes(query) || ids[item].includes(query));
  found.sort((one, other) => exact(other) - exact(one));
  document.querySelector("#lookup tbody").replaceChildren(...found.slice(0, MOST_ROWS).map(row));
  document.getElementById("matches").textContent = summary(found.length);
}

document.getElementById("search").addEventListener("input", (event) => search(event.target.value));
search("");
