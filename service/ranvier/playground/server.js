// Requests, their keys, and their failures in words.

export const keyField = (kind) => document.getElementById(kind); // "key" or "admin"

// Gives any reply of Ranvier's own, with its text. The body is text or a Blob.
export async function send(path, { body, method = body === undefined ? "GET" : "POST", access = "key", signal } = {}) {
  const key = keyField(access).value.trim();
  const bytes = String.fromCharCode(...new TextEncoder().encode(key)); // a header holds bytes, not characters
  const headers = { "X-Server-Timing": "1", ...(key && { Authorization: `Bearer ${bytes}` }) };
  let reply, text;
  try {
    reply = await fetch(path.replace(/^\//, ""), { method, body, headers, signal }); // relative, for a proxy's prefix
    text = await reply.text();
  } catch (error) {
    throw new Error(`The server ${error.name === "TimeoutError" ? "is not answering" : "cannot be reached"}.`);
  }
  if (!reply.ok && !/^\{"error":/.test(text)) {
    throw new Error(`A proxy answered ${`${reply.status} ${reply.statusText}`.trim()} in place of the server.`);
  }
  if (reply.status === 401) throw keyError(access, key);
  return { status: reply.status, text, headers: reply.headers };
}

export async function ask(path, options) {
  const { status, text, headers } = await send(path, options);
  if (!headers.get("Content-Type")?.includes("json")) throw new Error("A proxy answered with a page of its own. Reload this one.");
  const answer = JSON.parse(text, keepLongIntegers);
  if (status !== 200) throw new Error(answer.error);
  return { ...answer, milliseconds: Number(/total;dur=([\d.]+)/.exec(headers.get("Server-Timing"))?.[1]) };
}

function keepLongIntegers(_, value, context) {
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? context.source : value;
}

function keyError(access, key) {
  const field = keyField(access);
  const name = field.closest("label").firstChild.textContent.trim();
  field.closest("label").hidden = false;
  const message = key ? `The server refused the key in “${name}”.` : `This needs a key: enter it in “${name}”, at the top.`;
  return Object.assign(new Error(message), { field });
}
