// How each kind of answer is shown. Each view takes a reply, and the body that was sent.
import { details, element, failure, note, percent, table } from "./dom.js";

const MOST_WORDS_IN_HEAT_MAP = 40;
const MOST_LABELS = 10;
const MOST_VALUES = 200;
const TAGS = new Map(Object.entries({
  ADJ: "adjective", ADP: "preposition", ADV: "adverb", AUX: "auxiliary verb", CCONJ: "and, or, but", DET: "determiner",
  INTJ: "interjection", NOUN: "noun", NUM: "number", PART: "particle", PRON: "pronoun", PROPN: "name", PUNCT: "punctuation",
  SCONJ: "subordinating conjunction", SYM: "symbol", VERB: "verb", X: "other",
  PER: "person", LOC: "place", ORG: "organisation", MISC: "other name",
}));

// A view of each result alone. A reconstruction has an `error` too, but as a number.
const each = (view) => ({ results }, sent) =>
  Promise.all(results.map((result, place) => (typeof result.error === "string" ? failure({ message: result.error }) : view(result, sent, place))));
const short = (number) => (typeof number === "number" && !Number.isInteger(number) ? Number(number.toPrecision(5)) : number);
const verdict = (text, confidence) =>
  element("p", {}, element("span", { className: "answer" }, text), confidence ? element("small", {}, ` confidence ${percent(confidence)}`) : []);

function pixels(rows, caption) {
  const canvas = element("canvas", { className: "pixels", width: rows.length, height: rows.length });
  const bytes = Uint8ClampedArray.from(rows.flat().flatMap((value) => [255 * value, 255 * value, 255 * value, 255]));
  canvas.getContext("2d").putImageData(new ImageData(bytes, rows.length), 0, 0);
  return element("figure", {}, canvas, element("figcaption", {}, caption));
}

function heatMap(title, rowWords, columnWords, weights) {
  const [down, across] = [rowWords, columnWords].map((words) => words.slice(0, MOST_WORDS_IN_HEAT_MAP));
  const cell = (share) => element("td", { title: percent(share), variables: { share: Math.sqrt(share) } });
  const rows = down.map((text, row) => [text, ...weights[row].slice(0, across.length).map(cell)]);
  const cut = Math.max(rowWords.length, columnWords.length) > MOST_WORDS_IN_HEAT_MAP ? note(`The first ${MOST_WORDS_IN_HEAT_MAP} words.`) : [];
  return details(title, table(["", ...across], rows, { className: "heat" }), cut);
}

function values(all) {
  const cut = all.length > MOST_VALUES ? note(`The first ${MOST_VALUES} of ${all.length.toLocaleString("en")} values.`) : [];
  return [element("pre", { className: "values" }, all.slice(0, MOST_VALUES).map((value) => short(value) ?? "NaN").join(", ")), cut];
}

export const digit = each(({ label, digit: named, confidence, probabilities, preview }) => {
  const bars = probabilities.map((share, index) => element("span", { variables: { share: percent(share) } }, index));
  const shares = label === undefined ? element("div", { className: "bars", ariaHidden: "true" }, bars) : [];
  return element("div", { className: "beside" }, element("div", {}, verdict(label ?? named ?? "none", confidence), shares), pixels(preview, "as seen"));
});

export const reading = each(async ({ text, confidence, digits }, sent) => {
  const image = await createImageBitmap(sent).catch(() => null);
  if (!image) return verdict(text || "none", confidence);
  const canvas = element("canvas", { className: "boxes", width: image.width, height: image.height });
  const pen = Object.assign(canvas.getContext("2d"), { strokeStyle: "#1d5fd1", lineWidth: canvas.height / 70 });
  pen.drawImage(image, 0, 0);
  for (const { box } of digits.filter(({ page }) => page === 1)) pen.strokeRect(...box);
  return [verdict(text || "none", confidence), canvas];
});

export const rebuilt = each(({ pixels: rows, error, anomalous }) => pixels(rows, `error ${error.toFixed(4)}${anomalous ? ": anomalous" : ""}`));

export const drawings = ({ results }, sent) =>
  element("div", { className: "beside" }, JSON.parse(sent).digits.map((wanted, place) => pixels(results[place].pixels, wanted)));

export const tagged = each(({ tokens, entities, attention }) => {
  const found = entities?.map(({ text, label }) => [text, label]) ?? tokens.map(({ text, tag }) => [text, tag]);
  const hue = (tag) => [...tag].reduce((total, letter) => (total * 31 + letter.charCodeAt()) % 360, 7);
  const chips = found.map(([text, tag]) => element("span", { className: "word", variables: { hue: hue(tag) } }, text, element("small", {}, tag)));
  const known = [...new Set(found.map(([, tag]) => tag))].filter((tag) => TAGS.has(tag));
  const weights = attention?.[0]?.weights;
  const words = weights && tokens.slice(0, weights.length).map((token) => token.text);
  return [
    found.length ? element("div", {}, chips) : note("No names found."),
    note(known.map((tag) => `${tag}: ${TAGS.get(tag)}`).join("; ")),
    weights ? heatMap("Attention in the first sentence: where each row's word looks", words, words, weights) : [],
  ];
});

export const label = each(({ label: chosen, confidence, probabilities }) => {
  const ranked = Object.entries(probabilities ?? {}).sort(([, a], [, b]) => b - a);
  const bar = ([name, share]) => element("p", { className: "share", variables: { share: percent(share) } }, `${name} ${percent(share)}`);
  const cut = ranked.length > MOST_LABELS ? note(`The likeliest ${MOST_LABELS} of ${ranked.length} labels.`) : [];
  return [verdict(chosen, confidence), ranked.slice(0, MOST_LABELS).map(bar), cut];
});

export const estimate = each(({ value }) => verdict([value].flat().map((number) => Number(number.toPrecision(7))).join(", ")));

export const translation = each(({ text, confidence, attention }) => [
  verdict(text, confidence),
  (attention ?? []).slice(0, 1).map(({ target, source, weights }) => heatMap("Alignment of the first sentence", target, source, weights)),
]);

export const neighbours = each(({ words }) => {
  const explore = (word) => ({ target }) => {
    const box = Object.assign(target.closest("section").querySelector("input"), { value: word });
    box.focus();
    box.dispatchEvent(new Event("input", { bubbles: true }));
  };
  return words.map(({ word, score }) => element("button", { className: "word", onclick: explore(word) }, word, element("small", {}, score.toFixed(2))));
});

export const wordVector = each(({ vector }) => (vector ? values(vector) : note("The model does not know this word.")));
export const passage = each(({ text, confidence }) => verdict(text, confidence));

// Texts with a number each; one that the model refused has its error.
function scored(heading, sent, results, score) {
  const rows = JSON.parse(sent).texts.map((text, place) => [results[place].error ?? score(results[place]).toFixed(3), text]);
  return table([heading, "Text"], rows);
}

export const relevance = ({ results }, sent) => scored("Score", sent, results, ({ score }) => score);

export function embeddings({ results }, sent) {
  const first = results.find(({ vector }) => vector).vector;
  const cosine = ({ vector }) => vector.reduce((total, x, place) => total + x * first[place], 0) / Math.hypot(...vector) / Math.hypot(...first);
  return [scored("Likeness to the first", sent, results, cosine), details(`The first vector: ${first.length} numbers`, values(first))];
}

export const tensors = ({ outputs }) => outputs.map(({ name, datatype, shape, data }) => [note(`${name}: ${datatype} [${shape.join(", ")}]`), values(data)]);
