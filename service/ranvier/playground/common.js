// What both pages share. Text reaches the page only as text nodes, so nothing that a user types becomes markup.

const key = document.querySelector("#key");

export function element(tag, properties = {}, ...children) {
  const { variables = {}, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), rest);
  for (const [name, value] of Object.entries(variables)) made.style.setProperty(`--${name}`, value);
  made.append(...children.flat(2));
  return made;
}

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function table(headings, rows, properties = {}) {
  const row = (tag, cells) => element("tr", {}, cells.map((c) => (c?.tagName === "TD" ? c : element(tag, {}, c))));
  return element("table", properties, row("th", headings), rows.map((cells) => row("td", cells)));
}

export async function send(path, { method = "GET", body, headers = {} } = {}) {
  const authorization = key.value ? { Authorization: `Bearer ${key.value}` } : {};
  const reply = await fetch(path, { method, body, headers: { ...headers, ...authorization } });
  if (reply.status === 401) document.querySelector("#key-field").hidden = false;
  return reply;
}

export async function ask(path, body) {
  const reply = await send(path, { method: body ? "POST" : "GET", body, headers: { "X-Server-Timing": "1" } });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error);
  return { ...answer, milliseconds: Number(/total;dur=([\d.]+)/.exec(reply.headers.get("Server-Timing"))?.[1]) };
}

// One at a time, so that each model's time is its own.
export async function askEach(task, path, body, { mayBeNone = false } = {}) {
  const { models } = await ask("v1/models");
  const names = new Set(models.filter((model) => model.tasks.includes(task)).map((model) => model.name));
  if (!names.size && !mayBeNone) throw new Error(`No model for the task '${task}' is loaded.`);
  const replies = [];
  for (const name of names) replies.push(await ask(`${path}${path.includes("?") ? "&" : "?"}model=${encodeURIComponent(name)}`, body));
  return replies;
}

export function curl(path, body, method) {
  const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const words = ["curl", ...(method ? ["-X", method] : []), quote(new URL(path, location).href)];
  if (key.value) words.push("-H", '"Authorization: Bearer $KEY"');
  if (body) words.push("--data-binary", quote(body));
  return element("details", {}, element("summary", {}, "As curl"), element("pre", {}, words.join(" ")));
}

// Returns a function that fills the section's result with what `render` gives; a late answer never replaces a newer one.
export function panel(section, render) {
  let latest = 0;
  const refresh = async () => {
    const mine = ++latest;
    const parts = await render().catch((error) => [element("p", { className: "error", role: "alert" }, error.message)]);
    if (mine === latest) section.querySelector(".result").replaceChildren(...parts);
  };
  key.addEventListener("change", refresh);
  return refresh;
}
