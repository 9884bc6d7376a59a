// Typed inputs. Each is made from a model's example, and has a `node` and the request's `body()`: null while it is empty.
import { element, field, note, setText } from "./dom.js";

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const MOST_VALUES = 2_000_000; // that the server takes as JSON

const linesOf = (text) => text.split("\n").filter((line) => line.trim());
const textBox = (value, rows, properties) => element("textarea", { value, rows, ...properties });
const lineBox = (value, properties) => element("input", { value, autocapitalize: "off", ...properties });
const asNumber = (text) => text.replace("−", "-").trim();

function typed(changed, parts, body) {
  const asText = (made) => made && (typeof made === "string" ? made : JSON.stringify(made));
  return { node: element("div", { oninput: changed }, parts), body: () => asText(body()) };
}

// `asked` is an option with a box of its own, such as the question; with `byLine`, each line is a text.
export const texts = (label, { asked, byLine, lang = "" } = {}) => ({ body }, changed) => {
  const box = textBox(body.texts.join("\n"), byLine ? 3 : 2, { lang });
  const question = asked && lineBox(body[asked]);
  const parts = [asked ? field(asked[0].toUpperCase() + asked.slice(1), question) : [], field(label, box)];
  return typed(changed, parts, () => {
    if (!box.value.trim() || question?.value.trim() === "") return null;
    return { ...(asked && { [asked]: question.value }), texts: byLine ? linesOf(box.value) : [box.value] };
  });
};

export function word({ body }, changed) {
  const box = lineBox(body.words[0]);
  return typed(changed, field("Word", box), () => (box.value.trim() ? { words: [box.value] } : null));
}

export function digits({ body }, changed) {
  const box = lineBox(body.digits.join(""), { maxLength: 40, inputMode: "numeric" });
  let { seed } = body;
  const again = element("button", { onclick: () => changed((seed += 1)) }, "Draw again");
  return typed(changed, [field("Digits to draw", box), element("div", { className: "controls" }, again)], () => {
    const wanted = [...box.value.normalize("NFKC").replace(/\s/g, "")];
    const other = wanted.find((each) => !/\d/.test(each));
    if (other) throw new Error(`“${other}” is not a digit.`);
    return wanted.length ? { digits: wanted.map(Number), seed } : null;
  });
}

export function sum(example, changed) {
  const box = lineBox("king - man + woman");
  const reading = note();
  return typed(changed, [field("A word, or a sum of words", box), reading], () => {
    const query = { positive: [], negative: [] };
    const read = [];
    // A hyphen between two letters is part of a word; any other dash is a minus.
    for (const [, signs, term] of box.value.matchAll(/([\s+\p{Pd}−]*)([^\s+\p{Pd}−]+(?:[-‐‑][^\s+\p{Pd}−]+)*)/gu)) {
      const isMinus = (signs.match(/[\p{Pd}−]/gu) ?? []).length % 2;
      query[isMinus ? "negative" : "positive"].push(term);
      read.push(`${isMinus ? "minus " : read.length ? "plus " : ""}“${term}”`);
    }
    setText(reading, read.length ? `Read as ${read.join(" ")}. To subtract, put a space before the minus.` : "");
    return read.length ? { queries: [query], top: 8 } : null;
  });
}

// What is no number goes as text, so that the server names its column.
export function row({ body: { rows: [example] }, columns }, changed) {
  const cells = columns.map(({ name, categories }, place) => {
    const usual = example[Array.isArray(example) ? place : name];
    if (typeof usual === "boolean") {
      const box = element("input", { type: "checkbox", checked: usual });
      return { name, box, value: () => box.checked };
    }
    const choices = element("datalist", { id: `choices-${Math.random()}` }, categories.map((value) => element("option", { value })));
    const box = lineBox(usual);
    if (categories.length) box.setAttribute("list", choices.id);
    const isNumber = () => typeof usual === "number" && NUMBER.test(asNumber(box.value)) && isFinite(asNumber(box.value));
    return { name, box, choices, value: () => (isNumber() ? Number(asNumber(box.value)) : box.value.trim() || null) };
  });
  const form = element("div", { className: "columns" }, cells.map(({ name, box, choices }) => [field(name, box), choices ?? []]));
  return typed(changed, form, () => {
    const entries = cells.map(({ name, value }) => [name, value()]);
    return { rows: [Array.isArray(example) ? entries.map(([, value]) => value) : Object.fromEntries(entries)] };
  });
}

// The body is put together as text, since a JavaScript number cannot hold every 64-bit integer.
export function tensors({ inputs }, changed) {
  const boxes = inputs.map(({ name, datatype, shape, data }) => ({
    name,
    datatype,
    shape: lineBox(shape.join(", ")),
    values: textBox(data.join(datatype === "BYTES" ? "\n" : ", "), 2),
  }));
  const parts = boxes.map(({ name, datatype, shape, values }) =>
    element("div", { className: "tensor" }, field(`Shape of ${name}`, shape), field(`Values of ${name} (${datatype === "BYTES" ? "a text on each line" : datatype})`, values)),
  );
  return typed(changed, parts, () => (boxes.every(({ values }) => values.value.trim()) ? `{"inputs":[${boxes.map(tensorJson)}]}` : null));
}

function tensorJson({ name, datatype, shape, values }) {
  const split = (box) => box.value.split(/[\s,;[\]()]+/).filter(Boolean);
  const sizes = split(shape).filter((each) => !/^[x×]$/.test(each)).map(Number);
  if (!sizes.every((size) => Number.isInteger(size) && size >= 0)) throw new Error(`The shape of ${name} must be whole numbers, such as 1, 3.`);
  const count = sizes.reduce((product, size) => product * size, 1);
  if (count > MOST_VALUES) throw new Error(`${name} has too many values for JSON; send it as a binary tensor, with tritonclient.`);
  const data = datatype === "BYTES" ? linesOf(values.value).map((line) => JSON.stringify(line)) : split(values).map((each) => valueJson(each, name));
  return `${JSON.stringify({ name, datatype, shape: sizes }).slice(0, -1)},"data":[${data.length === 1 ? Array(count).fill(data[0]) : data}]}`;
}

function valueJson(text, name) {
  const value = asNumber(text).toLowerCase().replace(/^(nan|none)$/, "null");
  if (/^(true|false|null|-?(0|[1-9]\d*))$/.test(value)) return value;
  if (NUMBER.test(value) && isFinite(value)) return String(Number(value));
  throw new Error(`“${text.slice(0, 40)}” in ${name} is not a number.`);
}
