// A picture for a section: drawn on its canvas, chosen, dropped or pasted. `onChange` gets a Blob, or null.

export function pad(section, onChange) {
  const canvas = section.querySelector("canvas");
  const pen = canvas.getContext("2d");
  const wipe = () => {
    pen.fillStyle = "white";
    pen.fillRect(0, 0, canvas.width, canvas.height);
  };
  const point = (event) => [event.offsetX, event.offsetY].map((along) => (along * canvas.width) / canvas.clientWidth);

  async function take(file) {
    if (!file) return;
    onChange(file); // the server reads formats that the browser cannot show
    wipe();
    const picture = await createImageBitmap(file).catch(() => null);
    const scale = picture && Math.min(canvas.width / picture.width, canvas.height / picture.height);
    if (picture) pen.drawImage(picture, 0, 0, picture.width * scale, picture.height * scale);
  }

  Object.assign(pen, { lineWidth: canvas.height / 22, lineCap: "round", lineJoin: "round" });
  wipe();
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pen.beginPath();
    pen.moveTo(...point(event));
  };
  canvas.onpointermove = (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    pen.lineTo(...point(event));
    pen.stroke();
  };
  canvas.onpointerup = () => canvas.toBlob(onChange);
  section.querySelector("button").onclick = () => {
    wipe();
    onChange(null);
  };
  section.querySelector("input").onchange = (event) => take(event.target.files[0]);
  section.ondragover = (event) => event.preventDefault();
  section.ondrop = (event) => {
    event.preventDefault();
    take(event.dataTransfer.files[0]);
  };
  return take;
}
