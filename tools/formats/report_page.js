"use strict";
// Names come from the program under test: they reach the page as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const FRAME_HEIGHT = 21;
const NARROWEST_SHARE = 0.001;
const ROWS_AT_A_TIME = 200;

const measures = [["bytes", "Bytes"], ["blocks", "Blocks"]];
if (data.compared) measures.push(["growth", "Growth in bytes"]);
if (data.kind === "allocs") measures.push(["young", "Blocks that died young"]);

const columns = measures.map(([key, title]) => ({ key, title, numeric: true }));
if (data.kind === "leaks") columns.push({ key: "kind", title: "Kind" });
columns.push({ key: "site", title: "Allocated in" });
// The flame graph draws every row, and the table each root together with what it holds.
const bugsOf = (rows) => [...new Set(rows.map((row) => data.bugs[row.bug] ?? row))];
for (const row of [...data.rows, ...bugsOf(data.rows)])
  row.holder = row.owner ?? row.path.join(" \u2192 ");
if (bugsOf(data.rows).some((row) => row.holder)) columns.push({ key: "holder", title: "Held by" });

const view = { rows: data.rows, sortKey: data.order, descending: true, shown: ROWS_AT_A_TIME };

function element(tag, text = "", className = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  made.className = className;
  return made;
}

const grouped = (number) => number.toLocaleString("en-US");

function callTree(measure) {
  const node = (name, parent) => ({ name, parent, weight: 0, children: new Map() });
  const root = node("all", null);
  for (const row of view.rows.filter((candidate) => candidate[measure] > 0)) {
    const names = row.stack.map((index) => data.frames[index].name).reverse();
    let at = root;
    root.weight += row[measure];
    for (const name of names.length > 0 ? names : [row.site]) {
      if (!at.children.has(name)) at.children.set(name, node(name, at));
      at = at.children.get(name);
      at.weight += row[measure];
    }
  }
  return root;
}

function colourOf(name) {
  let hash = 0;
  for (const character of name) hash = (hash * 31 + character.codePointAt(0)) % 9973;
  return `hsl(${12 + (hash % 40)} 88% ${68 + (hash % 11)}%)`;
}

function frameBox(node, total, depth, left, width) {
  const box = element("button", node.name);
  const unit = byId("measure").selectedOptions[0].text.toLowerCase();
  const share = ((100 * node.weight) / total).toFixed(1);
  box.title = `${grouped(node.weight)} ${unit} (${share}%): ${node.name}`;
  box.style.top = `${depth * FRAME_HEIGHT}px`;
  box.style.left = `${100 * left}%`;
  box.style.width = `${100 * width}%`;
  box.style.background = colourOf(node.name);
  box.onclick = () => drawFlame(node);
  box.onmouseenter = box.onfocus = () => (byId("detail").textContent = box.title);
  return box;
}

function drawFlame(focus) {
  const callers = [];
  for (let node = focus.parent; node; node = node.parent) callers.unshift(node);
  const total = (callers[0] ?? focus).weight;
  const boxes = document.createDocumentFragment();
  callers.forEach((node, depth) => {
    boxes.appendChild(frameBox(node, total, depth, 0, 1)).className = "above";
  });
  let deepest = 0;
  const place = (node, depth, left) => {
    const width = node.weight / focus.weight;
    if (!(width >= NARROWEST_SHARE)) return;
    deepest = Math.max(deepest, depth);
    boxes.append(frameBox(node, total, depth, left, width));
    for (const child of [...node.children.values()].sort((a, b) => b.weight - a.weight)) {
      place(child, depth + 1, left);
      left += child.weight / focus.weight;
    }
  };
  place(focus, callers.length, 0);
  byId("flame").replaceChildren(total > 0 ? boxes : "Nothing to draw.");
  byId("flame").style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
}

function stackDetails(row) {
  const details = element("details");
  const list = element("ol");
  list.start = 0;
  for (const frame of row.stack.map((index) => data.frames[index])) {
    const where = ` ${frame.place}${frame.inlined ? " (inlined)" : ""}`;
    list.appendChild(element("li", frame.name)).append(element("span", where, "place"));
  }
  details.append(element("summary", row.site), list);
  if (row.shares) details.append(element("p", row.shares, "place"));
  for (const held of row.holds ?? []) details.append(element("p", `holds ${held}`, "place"));
  return details;
}

function cell(row, { key, numeric }) {
  if (numeric) {
    const sign = key === "growth" && row.growth > 0 ? "+" : "";
    return element("td", `${row.estimated ? "about " : ""}${sign}${grouped(row[key])}`, "number");
  }
  if (key !== "site" || row.stack.length === 0) return element("td", row[key], key);
  const made = element("td");
  made.append(stackDetails(row));
  return made;
}

function heading({ key, title, numeric }) {
  const made = element("th", "", numeric ? "number" : key);
  if (key === view.sortKey)
    made.setAttribute("aria-sort", view.descending ? "descending" : "ascending");
  made.appendChild(element("button", title)).onclick = () => {
    view.descending = key === view.sortKey ? !view.descending : Boolean(numeric);
    view.sortKey = key;
    drawTable();
  };
  return made;
}

function drawTable() {
  const key = view.sortKey;
  const rising = (a, b) => (a[key] > b[key]) - (a[key] < b[key]);
  const sorted = bugsOf(view.rows).sort(view.descending ? (a, b) => rising(b, a) : rising);
  byId("columns").replaceChildren(...columns.map(heading));
  byId("rows").replaceChildren();
  for (const row of sorted.slice(0, view.shown))
    byId("rows").appendChild(element("tr")).append(...columns.map((column) => cell(row, column)));
  byId("more").hidden = sorted.length <= view.shown;
  byId("more").textContent = `Show more (${grouped(sorted.length - view.shown)} left)`;
}

function redraw() {
  const wanted = byId("filter").value.toLowerCase();
  const mentions = (text) => text.toLowerCase().includes(wanted);
  const hits = data.frames.map((frame) => mentions(frame.name) || mentions(frame.place));
  view.rows = data.rows.filter(
    (row) => mentions(row.site) || mentions(row.holder) || row.stack.some((index) => hits[index]));
  drawFlame(callTree(byId("measure").value));
  drawTable();
}

document.title = byId("headline").textContent = data.headline;
const taken = new Date(data.time);
byId("byline").textContent = `gleaner ${data.kind}${data.time ? `, ${taken.toUTCString()}` : ""}`;
for (const note of data.notes) byId("notes").append(element("li", note));
for (const [key, title] of measures)
  byId("measure").append(new Option(title, key, false, key === data.order));
byId("measure").onchange = byId("filter").oninput = redraw;
byId("more").onclick = () => {
  view.shown += ROWS_AT_A_TIME;
  drawTable();
};
for (const { title, rows } of data.tables) {
  const table = element("table");
  for (const row of rows) {
    const cells = row.map((text, i) => element("td", text, i + 1 < row.length ? "number" : ""));
    table.appendChild(element("tr")).append(...cells);
  }
  byId("tables").appendChild(element("section")).append(element("h2", title), table);
}
byId("resources").hidden = data.resources.length === 0;
for (const row of data.resources) {
  const cells = ["title", "site"].map((key) => cell(row, { key }));
  byId("resource-rows").appendChild(element("tr")).append(...cells);
}
byId("in-use").hidden = data.inUse.length === 0;
byId("in-use-reason").textContent = data.inUseReason;
for (const row of data.inUse) {
  const cells = ["title", "site", "owner"].map((key) => cell(row, { key }));
  byId("in-use-rows").appendChild(element("tr")).append(...cells);
}
byId("report").hidden = data.rows.length === 0;
redraw();
