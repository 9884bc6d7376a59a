// The API reference: each operation of openapi.json, with an example that can be changed and sent.
import { calls } from "./calls.js";
import { details, download, element, failure, field, note, waiting } from "./dom.js";
import { describe } from "./schema.js";
import { ask, keyField, send } from "./server.js";

const LONGEST_SHOWN = 20_000; // characters

function operation(schemas, path, method, { summary, parameters, security, requestBody, responses }) {
  const access = security.some((scheme) => scheme.admin) ? "admin" : "key";
  if (access === "admin") keyField("admin").closest("label").hidden = false;
  const request = requestBody?.content["application/json"];
  const filled = (whole, name) => encodeURIComponent(parameters.find((each) => each.name === name).example ?? name.toUpperCase());
  const address = element("input", { value: path.replace(/{(\w+)}/g, filled), autocapitalize: "off" });
  const body = request && element("textarea", { value: JSON.stringify(request.example ?? {}), rows: 3 });
  const shown = element("div", { ariaLive: "polite" });
  let current = new AbortController();

  function clear() {
    current.abort();
    shown.replaceChildren();
    return (current = new AbortController()).signal;
  }

  async function run() {
    const asked = `${method} ${address.value}\n${body?.value ?? ""}`;
    if (access === "admin" && method !== "GET" && !confirm(`This changes the running server. ${summary}\n\n${asked}`)) return;
    const [signal, options] = [clear(), { method, access, body: body?.value }];
    shown.replaceChildren(waiting());
    const answer = await send(address.value, { ...options, signal }).then(replyView, failure);
    if (!signal.aborted) shown.replaceChildren(element("div", {}, answer, details("Call it from curl or Python", calls(address.value, options))));
  }

  const made = details(
    [element("code", {}, `${method} ${path}`), ` ${summary}`],
    element("div", { oninput: clear }, field("Path", address), body ? field("Body", body) : []),
    element("div", { className: "controls" }, element("button", { onclick: run }, "Send")),
    shown,
    describe(schemas, "Request", request?.schema),
    parameters.some((each) => each.in === "query") ? note(otherWays(requestBody)) : [],
    describe(schemas, "Reply", responses[200].content?.["application/json"].schema, true),
  );
  return Object.assign(made, { className: "operation" });
}

function otherWays({ content }) {
  const file = Object.keys(content).find((type) => type !== "application/json");
  return `Options may also go in the query string.${file ? ` The body may also be one file, such as ${file}.` : ""}`;
}

function replyView({ status, text }) {
  const whole = download(new Blob([text]), "reply.txt", "Save all of it");
  const cut = `The first ${LONGEST_SHOWN.toLocaleString("en")} of ${text.length.toLocaleString("en")} characters. `;
  return [element("pre", { className: "reply" }, `${status} ${text.slice(0, LONGEST_SHOWN)}`), text.length > LONGEST_SHOWN ? note(cut, whole) : []];
}

const [notices, section] = ["#notices", "section"].map((selector) => document.querySelector(selector));

async function build() {
  if (!section.hidden) return;
  notices.replaceChildren(waiting());
  try {
    const { paths, components: { schemas } } = await ask("/openapi.json");
    const each = Object.entries(paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, about]) => [path, method.toUpperCase(), about]));
    section.replaceChildren(note("These are the routes of the models that are loaded."), ...each.map((parts) => operation(schemas, ...parts)));
    section.hidden = false;
    notices.replaceChildren();
  } catch (error) {
    notices.replaceChildren(failure(error));
  }
}

keyField("key").onchange = build;
build();
