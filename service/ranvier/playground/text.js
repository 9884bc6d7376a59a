// The panels on text.
import { ask, askEach, curl, element, panel, percent, table } from "./common.js";

const MOST_WORDS_IN_HEAT_MAP = 40;

const hue = (label) => [...label.replace(/^[BI]-/, "")].reduce((sum, letter) => (sum * 31 + letter.charCodeAt()) % 360, 7);
const word = (text, label) =>
  element("span", { className: "word", variables: { hue: hue(label) } }, text, element("small", {}, label));
const heading = ({ model, milliseconds }) => element("h3", {}, `${model}, ${milliseconds.toFixed(1)} ms`);

function typedPanel(id, render) {
  const section = document.querySelector(id);
  const typed = section.querySelector("textarea, input");
  const refresh = panel(section, async () => (typed.value.trim() ? render(typed.value) : []));
  typed.oninput = refresh;
  refresh();
}

function heatMap(title, rowWords, columnWords, weights) {
  const [down, across] = [rowWords, columnWords].map((words) => words.slice(0, MOST_WORDS_IN_HEAT_MAP));
  const cell = (share) => element("td", { title: percent(share), variables: { share: Math.sqrt(share) } });
  const rows = down.map((text, row) => [text, ...weights[row].slice(0, across.length).map(cell)]);
  return element("details", {}, element("summary", {}, title), table(["", ...across], rows, { className: "heat" }));
}

typedPanel("#text", async (text) => {
  const body = JSON.stringify({ texts: [text] });
  const replies = await askEach("tag", "v1/text/tag?attention=true", body);
  const parts = replies.flatMap((reply) => {
    const [{ tokens, entities }] = reply.results;
    return [heading(reply), element("div", {}, entities?.map((e) => word(e.text, e.label)) ?? tokens.map((t) => word(t.text, t.tag)))];
  });
  const attended = replies.map((reply) => reply.results[0]).findLast((result) => result.attention?.length);
  if (attended) {
    const { weights } = attended.attention[0];
    const words = attended.tokens.slice(0, weights.length).map((token) => token.text);
    parts.push(heatMap("Attention in the first sentence: where each row's word looks", words, words, weights));
  }
  return [...parts, curl("v1/text/tag", body)];
});

typedPanel("#sentiment", async (text) => {
  const body = JSON.stringify({ texts: [text] });
  const rows = (await askEach("classify-text", "v1/text/classify", body)).map(
    ({ model, milliseconds, results: [r] }) => [model, r.label, percent(r.confidence), `${milliseconds.toFixed(1)} ms`],
  );
  return [table(["Model", "Label", "Confidence", "Time"], rows), curl("v1/text/classify", body)];
});

typedPanel("#translate", async (text) => {
  const body = JSON.stringify({ texts: [text] });
  const parts = (await askEach("translate", "v1/text/translate?attention=true", body)).flatMap((reply) => {
    const [{ text: english, confidence, attention, error }] = reply.results;
    if (error) return [heading(reply), element("p", { className: "error", role: "alert" }, error)];
    const sureness = confidence === null ? [] : [element("small", {}, `Confidence ${percent(confidence)}`)];
    const alignment = attention.slice(0, 1).map((a) => heatMap("Alignment of the first sentence", a.target, a.source, a.weights));
    return [heading(reply), element("p", { className: "translation" }, english), ...sureness, ...alignment];
  });
  return [...parts, curl("v1/text/translate", body)];
});

typedPanel("#words", async (text) => {
  const query = { positive: [], negative: [] };
  for (const [, sign, term] of text.matchAll(/([-−]?)\s*([^\s+\-−]+)/g)) query[sign ? "negative" : "positive"].push(term);
  const body = JSON.stringify({ queries: [query], top: 8 });
  const explore = (near) => () => {
    const typed = Object.assign(document.querySelector("#words input"), { value: near });
    typed.focus();
    typed.oninput();
  };
  const button = ({ word: near, score }) =>
    element("button", { className: "word", onclick: explore(near) }, near, element("small", {}, score.toFixed(2)));
  const replies = await askEach("similar-words", "v1/words/similar", body);
  return [...replies.flatMap((r) => [heading(r), element("div", {}, r.results[0].words.map(button))]), curl("v1/words/similar", body)];
});
