// Text reaches a page only as text nodes, so nothing that a user types becomes markup.

export function element(tag, { variables = {}, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const [name, value] of Object.entries(variables)) made.style.setProperty(`--${name}`, value);
  made.append(...children.flat(Infinity));
  return made;
}

export function table(headings, rows, properties = {}) {
  const row = (tag, cells) => element("tr", {}, cells.map((c) => (c?.tagName === "TD" ? c : element(tag, {}, c))));
  return element("table", properties, row("th", headings), rows.map((cells) => row("td", cells)));
}

export const details = (summary, ...children) => element("details", {}, element("summary", {}, summary), children);
export const field = (label, control) => element("label", { className: "field" }, element("span", {}, label), control);
export const note = (...children) => element("p", { className: "note" }, children);
export const waiting = () => element("p", { className: "note waiting" }, "Waiting for the server…");
export const percent = (share) => `${(100 * share).toFixed(1)}%`;

// An error with a `field` leads to it.
export function failure({ message, field: control }) {
  const way = control ? [" ", element("button", { onclick: () => control.focus() }, "Go to the field")] : [];
  return element("p", { className: "error", role: "alert" }, message, way);
}

export function download(blob, name, label) {
  const onclick = ({ target }) => (target.href = URL.createObjectURL(blob));
  return element("a", { href: "#", download: name, onclick }, label);
}

// Leaves alone what would not change, which keeps a selection, the focus and a scroll position.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setChildren(parent, children) {
  for (const child of [...parent.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, place) => parent.children[place] === child || parent.insertBefore(child, parent.children[place] ?? null));
}
