// What the other scripts share. Users' names reach the page as text nodes only, never as HTML.

const byId = (id) => document.getElementById(id);

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** The bytes that `packed` in packing.py stored. */
async function unpack(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** From an object of columns to a list of rows. */
function records(columns) {
  const names = Object.keys(columns);
  const count = names.length ? columns[names[0]].length : 0;
  return Array.from({ length: count }, (_, i) =>
    Object.fromEntries(names.map((name) => [name, columns[name][i]])),
  );
}

const amount = (value, trait) => (value == null ? "" : value.toFixed(trait.decimals));
const withUnit = (value, trait) => `${amount(value, trait)} ${trait.unit}`.trim();

function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  if (share >= 0.995 && share < 1) return ">99%";
  return `${Math.round(100 * share)}%`;
}

function withInterval({ value, lower, upper }, trait) {
  if (value == null) return "no value";
  if (lower == null) return `${withUnit(value, trait)} (no interval)`;
  return `${withUnit(value, trait)} (90% interval ${amount(lower, trait)} to ${amount(upper, trait)})`;
}

/** A cell with more characters than this may wrap. */
const LONG_TEXT = 14;

function plainTable(headings, rows) {
  const cell = (tag) => (text) => make(tag, { className: text.length > LONG_TEXT ? "long" : "" }, text);
  const head = make("tr", {}, ...headings.map(cell("th")));
  const body = make("tbody");
  for (const row of rows) body.append(make("tr", {}, ...row.map(cell("td"))));
  return make("table", { className: "plain" }, make("thead", {}, head), body);
}

/** The study's results, with the look-ups that the map, the table and the charts need. */
class Study {
  constructor(stored) {
    Object.assign(this, stored);
    this.plots = records(stored.plots);
    this.rows = records(stored.rows);
    this.samples = records(stored.samples);
    this.rowAt = new Map();
    this.rows.forEach((row, number) => {
      row.number = number;
      this.rowAt.set(`${row.plot} ${row.trait} ${row.date}`, row);
    });
  }

  row(plot, trait, date) {
    return this.rowAt.get(`${plot} ${trait} ${date}`);
  }

  map(trait, date) {
    return this.maps.find((map) => map.trait === trait && map.date === date);
  }

  describe(sample) {
    const trait = this.traits[sample.trait];
    const facts = [];
    if (sample.measured != null) facts.push(`measured ${withUnit(sample.measured, trait)}`);
    if (sample.predicted != null) facts.push(`predicted ${withUnit(sample.predicted, trait)}`);
    if (sample.reason) facts.push(`left out (${sample.reason})`);
    return `Sample ${sample.id}: ${facts.join(", ")}`;
  }
}
