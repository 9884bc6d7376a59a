// A request written out for curl and for Python. Each must run as it is pasted.
import { download, element, note } from "./dom.js";
import { keyField } from "./server.js";

const LONGEST_INLINE = 2000; // characters; a longer body goes in a file
const VARIABLES = { key: "RANVIER_API_KEY", admin: "RANVIER_ADMIN_KEY" };
const PYTHON_WORDS = { true: "True", false: "False", null: "None" };

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const forPython = (json) => json.replace(/"(?:\\.|[^"\\])*"|true|false|null/g, (token) => PYTHON_WORDS[token] ?? token);

export function calls(path, { body, method = body === undefined ? "GET" : "POST", access = "key" }) {
  const url = new URL(path.replace(/^\//, ""), location).href;
  const variable = keyField(access).value && VARIABLES[access];
  const file = body instanceof Blob ? (body.name ?? "drawing.png") : body && !fitsInline(body) && "request.json";
  const curl = ["curl", ...(method === (body ? "POST" : "GET") ? [] : ["-X", method]), forShell(url)];
  const python = [JSON.stringify(url)];
  if (variable) {
    curl.push(`-H "Authorization: Bearer $${variable}"`);
    python.push(`headers={"Authorization": b"Bearer " + os.environ["${variable}"].encode()}`);
  }
  if (body) {
    curl.push("--data-binary", forShell(file ? `@./${file}` : body));
    python.push(file ? `data=open(${JSON.stringify(file)}, "rb")` : `json=${forPython(body)}`);
  }
  const call = `reply = requests.${method.toLowerCase()}(\n${python.map((each) => `    ${each},\n`).join("")})`;
  return [
    file ? note("Both read ", download(new Blob([body]), file, file), " from the current folder.") : [],
    element("pre", { className: "curl" }, curl.join(" ")),
    element("pre", { className: "python" }, `${variable ? "import os\n" : ""}import requests\n\n${call}\nprint(reply.text)`),
  ];
}

// Only valid JSON is sure to be a plain Python value, and no code.
function fitsInline(body) {
  try {
    return body.length <= LONGEST_INLINE && JSON.parse(body) !== undefined;
  } catch {
    return false;
  }
}
