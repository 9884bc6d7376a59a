// An input for a picture: drawn, chosen, dropped or pasted.
import { element } from "./dom.js";

const PAGE_MARGINS = 60; // pixels beside a pad that fills a phone's screen

const takers = new WeakMap();
document.addEventListener("paste", ({ clipboardData: { files: [file] } }) => {
  const section = document.activeElement.closest("section:has(.pad)") ?? document.querySelector("section:has(.pad)");
  if (file && section) takers.get(section.querySelector(".pad"))(file);
});

export const pad = ({ width, height, label }) => (example, changed) => {
  width = Math.min(width, innerWidth - PAGE_MARGINS);
  const canvas = element("canvas", { className: "pad", width, height, role: "img", ariaLabel: label, tabIndex: 0 });
  const pen = Object.assign(canvas.getContext("2d"), { lineWidth: height / 22, lineCap: "round", lineJoin: "round", fillStyle: "white" });
  const point = (event) => [event.offsetX, event.offsetY].map((along) => (along * canvas.width) / canvas.clientWidth);
  let picture = null; // a Blob, or a promise of one
  let finger = null;

  function use(next) {
    picture = next;
    changed();
  }

  async function take(file) {
    pen.fillRect(0, 0, canvas.width, canvas.height);
    use(file); // the server reads formats that the browser cannot show
    const shown = file && (await createImageBitmap(file).catch(() => null));
    if (!shown || picture !== file) return;
    const scale = Math.min(canvas.width / shown.width, canvas.height / shown.height);
    pen.drawImage(shown, 0, 0, shown.width * scale, shown.height * scale);
  }

  canvas.onpointerdown = (event) => {
    if (finger !== null || event.button) return;
    canvas.setPointerCapture((finger = event.pointerId));
    canvas.focus({ preventScroll: true });
    pen.beginPath();
    pen.moveTo(...point(event));
    canvas.onpointermove(event); // a tap is a dot
    use(null);
  };
  canvas.onpointermove = (event) => {
    if (event.pointerId !== finger) return;
    pen.lineTo(...point(event).map((along) => along + 0.01));
    pen.stroke();
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (event.pointerId !== finger) return;
    finger = null;
    use(new Promise((resolve) => canvas.toBlob(resolve)));
  };

  const chooser = element("input", { type: "file", accept: "image/*,.heic,.pdf", hidden: true });
  chooser.onchange = () => {
    if (chooser.files[0]) take(chooser.files[0]);
    chooser.value = ""; // or choosing the same file again would be no change
  };
  const buttons = [
    element("button", { onclick: () => chooser.click() }, "Choose a file"),
    element("button", { onclick: () => take(null) }, "Clear"),
  ];
  pen.fillRect(0, 0, canvas.width, canvas.height);
  takers.set(canvas, take);
  return {
    node: element("div", {}, canvas, element("div", { className: "controls" }, buttons, chooser)),
    drop: take,
    async body() {
      const file = await picture;
      if (file?.size === 0) throw new Error(`The file “${file.name}” is empty.`);
      return file;
    },
  };
};
