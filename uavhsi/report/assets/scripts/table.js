// The plot table, which follows the map's trait and date unless it is asked for more.

/** Spreadsheets run a cell that starts like this, unless an apostrophe precedes it. */
const FORMULA = /^'*(?:[=@\t\r]|[-+](?![\d.,\s]*$))/;
/** How many characters of a table fit across an A4 page. */
const PRINTED_CHARACTERS = 120;
/** Pixels: beyond this a column's text wraps, and a heading's arrow and a cell's margins take these. */
const WIDEST_COLUMN = 230;
const ARROW_WIDTH = 36;
const MARGIN_WIDTH = 12;

const longestOf = (texts) => texts.reduce((best, text) => (text.length > best.length ? text : best), "");

/** Tabulator would measure the rows of the first page alone. */
function leastWidth(column, rows) {
  const ruler = make("canvas").getContext("2d");
  const { fontSize, fontFamily } = getComputedStyle(byId("plot-table"));
  ruler.font = `bold ${fontSize} ${fontFamily}`;
  const heading = ruler.measureText(longestOf(column.title.split(" "))).width + ARROW_WIDTH;
  ruler.font = `${fontSize} ${fontFamily}`;
  const cells = 1.05 * ruler.measureText(longestOf(rows.map(column.text))).width + MARGIN_WIDTH;
  return Math.ceil(Math.min(Math.max(heading, cells), WIDEST_COLUMN));
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = FORMULA.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

class PlotTable {
  constructor(study, change) {
    this.study = study;
    this.change = change;
    this.own = study.fields.map((name, i) => ({
      field: `own${i}`,
      name,
      title: name,
      get: (row) => study.plots[row.plot].fields[i],
    }));
    this.table = new Tabulator("#plot-table", {
      index: "number",
      layout: "fitColumns",
      // Pages leave the wheel to the document.
      pagination: true,
      paginationSize: 10,
      paginationButtonCount: 3,
      paginationCounter: "rows",
      renderVertical: "basic",
      keybindings: false,
      placeholder: "No plot matches.",
      rowFormatter: (row) => this.mark(row),
    });
    this.ready = new Promise((resolve) => this.table.on("tableBuilt", resolve));
    this.table.on("rowClick", (_, row) => this.choose(this.rowOf(row)));
    byId("plot-table").addEventListener("keydown", (event) => this.stepToRow(event));
    byId("save").onclick = () => this.save();
  }

  /** The study's row for one of Tabulator's rows or cells. */
  rowOf(component) {
    return this.study.rows[component.getData().number];
  }

  /** Those that match the search, in the order of the sort, on every page. */
  activeRows() {
    return this.table.getData("active").map(({ number }) => this.study.rows[number]);
  }

  choose({ plot, trait, date }) {
    this.change({ plot, trait, date });
  }

  /** Each column's name in a saved file, its title here, its value and its text. */
  columns() {
    const { study, view } = this;
    const trait = (row) => study.traits[row.trait];
    const stored = (name, title) => ({ name, title, get: (row) => row[name] });
    const number = (name, title) => ({
      ...stored(name, title),
      numeric: true,
      text: (row) => amount(row[name], trait(row)),
    });
    return {
      id: { title: "Plot", get: (row) => study.plots[row.plot].id },
      date: { name: "date", title: "Date", get: (row) => study.dates[row.date] },
      trait: { name: "trait", title: "Trait", get: (row) => trait(row).name },
      unit: { name: "unit", title: "Unit", get: (row) => trait(row).unit },
      value: number("value", view.rows === "all" ? "Value" : trait(view).label),
      lower: number("lower", "90% from"),
      upper: number("upper", "90% to"),
      measured: number("measured", "Measured"),
      cover: {
        ...stored("cover", "Cover"),
        numeric: true,
        text: (row) => (row.cover == null ? "" : percent(row.cover)),
      },
      strip: stored("strip", "Strip"),
      status: stored("status", "Status"),
    };
  }

  /** Those on the screen, the most needed first. */
  shownColumns() {
    const { id, date, trait, unit, value, lower, upper, measured, cover, strip, status } = this.columns();
    const scope = { date: [], trait: [date], all: [date, trait, unit] }[this.view.rows];
    const own = this.own.filter(({ name }) => name !== this.study.idField);
    const all = [id, ...scope, value, lower, upper, measured, status, ...own, cover, strip];
    const plain = (column) => (row) => String(column.get(row) ?? "");
    return all.map((column) => ({ field: column.name ?? "id", text: plain(column), ...column }));
  }

  definition(column, place, rows) {
    const isId = place === 0;
    const order = new Intl.Collator(undefined, { numeric: true }).compare;
    return {
      field: column.field,
      // Tabulator would take a plain title for HTML.
      titleFormatter: () => make("button", { type: "button", className: "bare" }, column.title),
      formatter: (cell) => {
        const text = column.text(this.rowOf(cell));
        cell.getElement().dataset.heading = column.title;
        if (!text) return "";
        return isId ? make("button", { type: "button", className: "link" }, text) : make("span", {}, text);
      },
      sorter: (_a, _b, first, second, _column, direction) => {
        const [a, b] = [first, second].map((row) => column.get(this.rowOf(row)));
        // Empty cells go last, whichever way the rest is sorted.
        if (a == null || b == null) return ((a == null) - (b == null)) * (direction === "asc" ? 1 : -1);
        return typeof a === "number" && typeof b === "number" ? a - b : order(a, b);
      },
      hozAlign: column.numeric ? "right" : "left",
      headerHozAlign: column.numeric ? "right" : "left",
      headerWordWrap: true,
      variableHeight: true,
      resizable: false,
      minWidth: leastWidth(column, rows),
    };
  }

  mark(row) {
    const { plot, trait, date } = this.rowOf(row);
    const chosen = plot === this.view.plot && trait === this.view.trait && date === this.view.date;
    row.getElement().classList.toggle("chosen", chosen);
  }

  wanted() {
    const { view } = this;
    const words = view.search.toLowerCase().split(/\s+/).filter(Boolean);
    const searched = this.shown.filter((column) => !column.numeric);
    return this.study.rows.filter((row) => {
      if (view.rows !== "all" && row.trait !== view.trait) return false;
      if (view.rows === "date" && row.date !== view.date) return false;
      if (!words.length) return true;
      const text = searched.map((column) => column.text(row)).join("\n").toLowerCase();
      return words.every((word) => text.includes(word));
    });
  }

  /** One view after another, or quick typing would find the table half built and lose its sort. */
  show(view, changed) {
    this.ready = this.ready.then(() => this.update(view, changed));
    return this.ready;
  }

  async update(view, changed) {
    this.view = view;
    const follows = { date: ["trait", "date"], trait: ["trait"], all: [] }[view.rows];
    if (changed("rows", "search", ...follows)) {
      const sorted = this.table.getSorters().map(({ field, dir }) => ({ column: field, dir }));
      this.shown = this.shownColumns();
      this.table.clearSort();
      this.table.clearData();
      const rows = this.wanted();
      this.table.setColumns(this.shown.map((column, place) => this.definition(column, place, rows)));
      // Every field holds the row's number, by which the cells find what they show.
      const fields = ["number", ...this.shown.map((column) => column.field)];
      const entry = (row) => Object.fromEntries(fields.map((field) => [field, row.number]));
      await this.table.setData(rows.map(entry));
      this.table.setSort(sorted.filter(({ column }) => fields.includes(column)));
    }
    const chosen = this.study.row(view.plot, view.trait, view.date);
    const place = this.activeRows().indexOf(chosen);
    const page = Math.floor(place / this.table.getPageSize()) + 1;
    if (place >= 0 && page !== this.table.getPage()) await this.table.setPage(page);
    this.table.getRows("display").forEach((row) => this.mark(row));
    if (this.keepsFocus) byId("plot-table").querySelector(".chosen button")?.focus();
    this.keepsFocus = false;
  }

  /** Up and down go from plot to plot, and on to the next page. */
  stepToRow(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const from = event.target.closest(".tabulator-row");
    if (!step || !from) return;
    event.preventDefault();
    const rows = this.activeRows();
    const next = rows[rows.indexOf(this.rowOf(this.table.getRow(from))) + step];
    if (!next) return;
    this.keepsFocus = true;
    this.choose(next);
  }

  /** The rows that match, in their order, with the columns of plots.csv. */
  save() {
    const { id, ...results } = this.columns();
    const columns = [...this.own, ...Object.values(results)];
    if (!this.own.length) columns.unshift({ ...id, name: "plot" });
    const rows = this.activeRows().map((row) => columns.map((column) => column.get(row)));
    const lines = [columns.map((column) => column.name), ...rows].map((cells) => cells.map(csvCell).join(","));
    // Excel needs the byte-order mark to show accents.
    const file = new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" });
    make("a", { href: URL.createObjectURL(file), download: "plots-shown.csv" }).click();
  }

  /** As many tables as it takes to fit every column on the page, each headed by the plots' IDs. */
  printable() {
    const rows = this.activeRows();
    const width = (column) => {
      const longest = longestOf([...column.title.split(" "), ...rows.map(column.text)]);
      return 2 + Math.min(LONG_TEXT, longest.length);
    };
    const [id, ...others] = this.shown;
    const parts = [];
    let room = 0;
    for (const column of others) {
      if (width(column) > room) {
        parts.push([id]);
        room = PRINTED_CHARACTERS - width(id);
      }
      parts.at(-1).push(column);
      room -= width(column);
    }
    const tables = parts.map((columns) => {
      const cells = rows.map((row) => columns.map((column) => column.text(row)));
      return plainTable(columns.map((column) => column.title), cells);
    });
    const { study, view } = this;
    const scope = [
      view.rows === "all" ? "All traits" : study.traits[view.trait].label,
      view.rows === "date" ? study.dates[view.date] : "all dates",
      view.search && `rows that match “${view.search}”`,
    ];
    return [make("p", { className: "caption" }, `${scope.filter(Boolean).join(", ")}.`), ...tables];
  }
}
