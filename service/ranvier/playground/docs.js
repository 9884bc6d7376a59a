import { ask, curl, element, panel, send, table } from "./common.js";

const LONGEST_SHOWN = 20_000;

function operation(schemas, path, method, { summary, parameters, requestBody, responses }) {
  const resolve = (schema) => schemas[schema?.$ref?.split("/").pop()] ?? schema;
  const typeOf = (schema = {}) =>
    schema.$ref?.split("/").pop() ?? schema.anyOf?.map(typeOf).join(" or ") ??
    (schema.type === "array" ? `list of (${typeOf(schema.items)})` : schema.type ?? "any");

  // A table for the object, then one for each object that it names.
  function describe(title, schema, seen = new Set()) {
    const fields = Object.entries(resolve(schema)?.properties ?? {});
    if (!fields.length) return [];
    const rows = fields.map(([name, field]) => [name, typeOf(field), field.description ?? field.items?.description ?? ""]);
    const named = [...JSON.stringify(fields).matchAll(/schemas\/([\w.-]+)/g)].map((match) => match[1]);
    const inner = named.filter((name) => !seen.has(name) && seen.add(name)).flatMap((n) => describe(n, schemas[n], seen));
    return [element("h3", {}, title), table(["Field", "Type", "Meaning"], rows), ...inner];
  }

  const request = requestBody?.content["application/json"].schema;
  const example = path.slice(1).replace(/{(\w+)}/g, (_, name) => parameters.find((each) => each.name === name).example);
  const address = element("input", { className: "address", value: example, ariaLabel: "Path" });
  const body = request && element("textarea", { value: JSON.stringify(resolve(request).examples?.[0] ?? {}), ariaLabel: "Body" });
  const shown = element("div", { ariaLive: "polite" });
  async function run() {
    const reply = await send(address.value, { method, body: body?.value });
    const text = `${reply.status} ${(await reply.text()).slice(0, LONGEST_SHOWN)}`;
    shown.replaceChildren(element("pre", { className: "reply" }, text), curl(address.value, body?.value, method));
  }
  return element(
    "details",
    { className: "operation" },
    element("summary", {}, element("code", {}, `${method} ${path}`), ` ${summary}`),
    describe("Request", request),
    describe("Reply", responses[200].content?.["application/json"].schema),
    element("p", {}, address, body ?? [], element("button", { onclick: run }, "Send")),
    shown,
  );
}

panel(document.querySelector("section"), async () => {
  const { paths, components } = await ask("openapi.json");
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, details]) => operation(components.schemas, path, method.toUpperCase(), details)),
  );
})();
