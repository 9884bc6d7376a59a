// The panels on digits.
import { ask, askEach, curl, element, panel, percent, table } from "./common.js";
import { pad } from "./pad.js";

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
  const rebuilt = await askEach("reconstruct-digits", "v1/digits/reconstruct", picture, { mayBeNone: true });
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
  for (const digit of line.digits.filter(({ page }) => page === 1)) pen.strokeRect(...digit.box);
  return [element("p", { className: "answer" }, line.text || "none"), canvas, curl("v1/digits/read", "@line.png")];
});

document.onpaste = (event) => (event.target.closest?.("#line") ? takeLine : takeDigit)(event.clipboardData.files[0]);

const wanted = document.querySelector("#generate input");
let seed = 1;
const redraw = panel(document.querySelector("#generate"), async () => {
  const digits = [...wanted.value.replace(/\s/g, "")].map((each) => (/\d/.test(each) ? Number(each) : each));
  if (!digits.length) return [];
  const body = JSON.stringify({ digits, seed });
  const { results } = await ask("v1/digits/generate", body);
  const drawings = results.map((result, index) => (result.pixels ? pixels(result.pixels, digits[index]) : []));
  return [element("div", { className: "beside" }, drawings), curl("v1/digits/generate", body)];
});
wanted.oninput = redraw;
document.querySelector("#generate button").onclick = () => {
  seed += 1;
  redraw();
};
redraw();
