import { ask, curl, element, panel, table } from "./common.js";
import { pad } from "./pad.js";

const MOST_WORDS_IN_HEAT_MAP = 40;
const RATE_SECONDS = 2;

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const hue = (label) => [...label.replace(/^[BI]-/, "")].reduce((sum, letter) => (sum * 31 + letter.charCodeAt()) % 360, 7);

async function modelsFor(task) {
  const { models } = await ask("v1/models");
  const names = new Set(models.filter((model) => model.tasks.includes(task)).map((model) => model.name));
  return [...names].map(encodeURIComponent);
}

// One at a time, so that each model's time is its own.
async function askEach(task, path, body) {
  const replies = [];
  for (const name of await modelsFor(task)) replies.push(await ask(`${path}&model=${name}`, body));
  return replies;
}

function pixels(rows, caption) {
  const canvas = element("canvas", { className: "pixels", width: rows.length, height: rows.length });
  const bytes = Uint8ClampedArray.from(rows.flat().flatMap((value) => [255 * value, 255 * value, 255 * value, 255]));
  canvas.getContext("2d").putImageData(new ImageData(bytes, rows.length), 0, 0);
  return element("figure", {}, canvas, element("figcaption", {}, caption));
}

function picturePanel(id, render) {
  const section = document.querySelector(id);
  let picture = null;
  const refresh = panel(section, async () => (picture ? render(picture) : []));
  return pad(section, (changed) => {
    picture = changed;
    refresh();
  });
}

const takeDigit = picturePanel("#digits", async (picture) => {
  const verdicts = await askEach("classify-digits", "v1/digits/classify?preview=true", picture);
  const rebuilt = await askEach("reconstruct-digits", "v1/digits/reconstruct?preview=false", picture);
  if (!verdicts.length) throw new Error("No digit classifier is loaded.");
  const bars = (shares) => shares.map((share, index) => element("span", { variables: { share: percent(share) } }, index));
  const rows = verdicts.map(({ model, milliseconds, results: [result] }) => [
    model,
    element("span", { className: "answer" }, result.label ?? result.digit ?? "none"),
    percent(result.confidence),
    element("div", { className: "bars", ariaHidden: "true" }, bars(result.probabilities)),
    `${milliseconds.toFixed(1)} ms`,
  ]);
  const pictures = rebuilt.map(({ model, results: [r] }) => pixels(r.pixels, model + (r.anomalous ? ": anomalous" : "")));
  return [
    table(["Model", "Digit", "Confidence", "Probabilities", "Time"], rows),
    element("div", { className: "beside" }, pixels(verdicts[0].results[0].preview, "as the models saw it"), pictures),
    curl("v1/digits/classify", "@digit.png"),
  ];
});

const takeLine = picturePanel("#line", async (picture) => {
  const [line] = (await ask("v1/digits/read", picture)).results;
  const image = await createImageBitmap(picture).catch(() => null);
  const canvas = element("canvas", { className: "boxes", width: image?.width ?? 0, height: image?.height ?? 0 });
  const pen = Object.assign(canvas.getContext("2d"), { strokeStyle: "#1d5fd1", lineWidth: canvas.height / 70 });
  if (image) pen.drawImage(image, 0, 0);
  for (const digit of line.digits) pen.strokeRect(...digit.box);
  return [element("p", { className: "answer" }, line.text || "none"), canvas, curl("v1/digits/read", "@line.png")];
});

document.onpaste = (event) => (event.target.closest?.("#line") ? takeLine : takeDigit)(event.clipboardData.files[0]);

function heatMap({ tokens, attention: [first] }) {
  const words = tokens.slice(0, Math.min(first.weights.length, MOST_WORDS_IN_HEAT_MAP)).map((token) => token.text);
  const cell = (share) => element("td", { title: percent(share), variables: { share: Math.sqrt(share) } });
  const rows = words.map((word, row) => [word, ...first.weights[row].slice(0, words.length).map(cell)]);
  const summary = element("summary", {}, "Attention in the first sentence: where each row's word looks");
  return element("details", {}, summary, table(["", ...words], rows, { className: "heat" }));
}

const typed = document.querySelector("textarea");
const refreshText = panel(document.querySelector("#text"), async () => {
  const body = JSON.stringify({ texts: [typed.value] });
  const replies = await askEach("tag", "v1/text/tag?attention=true", body);
  if (!replies.length) throw new Error("No tagger is loaded.");
  const word = (text, label) =>
    element("span", { className: "word", variables: { hue: hue(label) } }, text, element("small", {}, label));
  const parts = replies.flatMap(({ model, milliseconds, results: [{ tokens, entities }] }) => [
    element("h3", {}, `${model}, ${milliseconds.toFixed(1)} ms`),
    element("div", {}, entities?.map((e) => word(e.text, e.label)) ?? tokens.map((t) => word(t.text, t.tag))),
  ]);
  const attended = replies.map((reply) => reply.results[0]).findLast((result) => result.attention?.length);
  return [...parts, ...(attended ? [heatMap(attended)] : []), curl("v1/text/tag", body)];
});
typed.oninput = refreshText;
refreshText();

let before = { at: 0, counts: new Map() };
const modelsCurl = curl("v1/models");
const refreshModels = panel(document.querySelector("#models"), async () => {
  const { models } = await ask("v1/models");
  const now = { at: performance.now(), counts: new Map(models.map((m) => [`${m.name}/${m.version}`, m.requests])) };
  const rows = models.map(({ name, version, tasks, requests, scores: [score] = [] }) => [
    name,
    version,
    tasks[0] ?? "tensors",
    ((1000 * (requests - (before.counts.get(`${name}/${version}`) ?? requests))) / (now.at - before.at)).toFixed(1),
    score ? `${score.value.toPrecision(4)} ${score.metric}, ${score.data}` : "",
  ]);
  before = now;
  return [table(["Model", "Version", "Task", "Requests/s", "Score"], rows), modelsCurl];
});
refreshModels();
setInterval(() => document.hidden || refreshModels(), 1000 * RATE_SECONDS);
