"use strict";

// Text only ever enters the page as text nodes and attribute values, never as markup.
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const FIRST_ROWS = 100;
const PRINTED_ROWS = 500;
const FEW_ROWS = 12;
const MOST_PINNED = 6;
const collator = new Intl.Collator("en", { numeric: true });
const thousands = (number) => number.toLocaleString("en");

class Table {
  constructor(panel) {
    this.panel = panel;
    this.box = panel.querySelector(".rows");
    this.body = panel.querySelector("tbody");
    this.headers = [...panel.querySelectorAll("th")];
    this.sql = panel.querySelector("pre");
    this.wholeSql = this.sql.textContent;
    const { rows, filters, total } = JSON.parse(panel.querySelector("script").textContent);
    const first = [...this.body.rows].map((node) => ({ node, cells: [...node.cells].map((cell) => cell.textContent) }));
    this.rows = this.sorted = [...first, ...rows.map((cells) => ({ cells }))];
    this.total = total;
    this.limit = FIRST_ROWS;
    this.filters = this.rows.length > FEW_ROWS ? filters.map((filter) => this.menu(filter)) : [];
    this.status = element("span", { role: "status" });
    this.more = element("button", { type: "button" }, "Show all");
    this.more.addEventListener("click", () => {
      this.limit = Infinity;
      this.show();
      this.box.focus();
    });
    this.headers.forEach((header, column) => {
      const button = element("button", { type: "button" }, ...header.childNodes);
      button.addEventListener("click", () => this.sortBy(header, column));
      header.append(button);
    });
    if (this.rows.length > FEW_ROWS) {
      const menus = this.filters.map(({ label, menu }) => element("label", {}, label, menu));
      this.box.before(element("p", { class: "tools" }, ...menus), element("p", { class: "count" }, this.status, this.more));
    }
    this.show();
    new ResizeObserver(() => this.pinNames()).observe(this.box);
  }

  menu(filter) {
    const choices = filter.choices.toSorted((a, b) => collator.compare(a.text, b.text));
    const options = choices.map(({ text }, index) => new Option(text || "(empty)", index));
    const menu = element("select", { "aria-label": filter.label }, new Option("all", ""), ...options);
    menu.addEventListener("change", () => this.show());
    return { ...filter, choices, menu };
  }

  text(row, column) {
    return this.headers[column].classList.contains("number") ? row.cells[column].trim() : row.cells[column];
  }

  node(row) {
    const cell = (text, column) => element("td", { class: this.headers[column].className, "data-name": this.headers[column].textContent }, text);
    return (row.node ??= element("tr", {}, ...row.cells.map(cell)));
  }

  show(limit = this.limit) {
    const chosen = this.filters.filter(({ menu }) => menu.value).map((filter) => ({ ...filter, ...filter.choices[filter.menu.value] }));
    const matching = this.sorted.filter((row) => chosen.every(({ columns, text }) => columns.some((column) => this.text(row, column) === text)));
    const conditions = chosen.map(({ label, text }) => `${label} “${text}”`).join(" and ");
    this.body.replaceChildren(...matching.slice(0, limit).map((row) => this.node(row)));
    this.sql.textContent = [this.wholeSql, ...chosen.map(({ sql }) => sql)].join("\n    AND ");
    const among = `${this.total > this.rows.length ? "the first " : ""}${thousands(this.rows.length)}`;
    const all = chosen.length ? `${thousands(matching.length)} of ${among} rows have ${conditions}.` : `${thousands(this.total)} rows.`;
    const isCut = this.body.rows.length < (chosen.length ? matching.length : this.total);
    this.status.textContent = all + (isCut ? ` Only the first ${thousands(this.body.rows.length)} are shown.` : "");
    this.more.hidden = matching.length <= limit;
    this.pinNames();
  }

  // The leading columns name a row. They stay in view while the numbers scroll, as far as there is room.
  pinNames() {
    if (!this.panel.open) return;
    const names = this.headers.findIndex((header) => header.classList.contains("number") && header.textContent !== "layer");
    let left = 0;
    let edge = 0;
    this.headers.slice(0, Math.min(Math.max(names, 1), MOST_PINNED)).forEach((header, column) => {
      const right = left + header.getBoundingClientRect().width;
      const fits = right <= 0.6 * this.box.clientWidth;
      this.box.style.setProperty(`--left-${column + 1}`, fits ? `${left}px` : "auto");
      this.box.style.setProperty(`--above-${column + 1}`, fits ? 1 : 0);
      this.box.style.removeProperty(`--edge-${column + 1}`);
      [left, edge] = [right, fits ? column + 1 : edge];
    });
    // Without a line there, a number that is half under the names would read as a whole one.
    if (this.box.scrollWidth > this.box.clientWidth) this.box.style.setProperty(`--edge-${edge}`, "inset -2px 0 #8a9099");
  }

  sortBy(header, column) {
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of this.headers) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    // A paper's cell, such as "-0.02 (0.1)*", sorts by the number that it begins with.
    const cells = this.rows.map((row) => ({ row, value: this.text(row, column) }));
    const filled = cells.filter((cell) => cell.value);
    const numeric = header.className === "number" || filled.every((cell) => /^-?[\d.]+ \(/.test(cell.value));
    const compare = numeric ? (a, b) => parseFloat(a) - parseFloat(b) : collator.compare;
    filled.sort((a, b) => sign * compare(a.value, b.value));
    this.sorted = [...filled, ...cells.filter((cell) => !cell.value)].map((cell) => cell.row);
    this.show();
  }
}

// A table is built when it is first opened, which keeps a large report quick to load.
const panels = [...document.querySelectorAll("details.table")];
const tables = new Map();
const tableOf = (panel) => tables.get(panel) ?? tables.set(panel, new Table(panel)).get(panel);
for (const panel of panels) {
  if (panel.open) tableOf(panel);
  else panel.addEventListener("toggle", () => tableOf(panel), { once: true });
}

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...openedForPrint, ...panels.filter((panel) => !panel.open)];
  // Opened last, since an open table is measured whenever it changes.
  for (const table of panels.map(tableOf)) table.show(Math.max(table.limit, PRINTED_ROWS));
  for (const panel of panels) panel.open = true;
});
addEventListener("afterprint", () => {
  for (const panel of openedForPrint.splice(0)) panel.open = false;
  for (const table of tables.values()) table.show();
});

// Not every browser opens a closed <details> that a link points into.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#view-']");
  if (link) document.getElementById(link.hash.slice(1)).parentElement.open = true;
});
