// A JSON schema as tables: one for the object, then one for each object that it names.
import { element, table } from "./dom.js";

const nameOf = (schema) => schema?.$ref?.split("/").pop();

export function describe(schemas, title, schema, isReply = false, seen = new Set()) {
  const { properties = {}, required = [], oneOf = [] } = schemas[nameOf(schema)] ?? schema ?? {};
  const fields = Object.entries(properties);
  if (!fields.length) return [];
  const either = oneOf.flatMap((choice) => choice.required);
  const need = (name, field) => {
    if (isReply) return required.includes(name) ? "always" : "sometimes";
    if (required.includes(name)) return "required";
    if (either.includes(name)) return `required: ${either.join(" or ")}`;
    return (field.default ?? null) === null ? "optional" : `default ${JSON.stringify(field.default)}`;
  };
  const meaning = (field) => field.description ?? field.anyOf?.map(meaning).find(Boolean) ?? field.items?.description ?? "";
  const rows = fields.map(([name, field]) => [name, typeOf(schemas, field), need(name, field), meaning(field)]);
  const named = [...JSON.stringify(fields).matchAll(/schemas\/([\w.-]+)/g)].map(([, name]) => name);
  const inner = named.filter((name) => !seen.has(name) && seen.add(name)).map((name) => describe(schemas, name, schemas[name], isReply, seen));
  return [element("h3", {}, title), table(["Field", "Type", isReply ? "Present" : "Needed", "Meaning"], rows), inner];
}

function typeOf(schemas, schema = {}) {
  const { anyOf, enum: choices, type = "any", items, additionalProperties: values, minimum, maximum } = schema;
  const inner = (each) => typeOf(schemas, each);
  if (schema.$ref) return schemas[nameOf(schema)].properties ? nameOf(schema) : inner(schemas[nameOf(schema)]);
  if (anyOf) return anyOf.map(inner).join(" or ");
  if (choices) return choices.map((choice) => JSON.stringify(choice)).join(" or ");
  if (type === "array") return `list of (${inner(items)})`;
  if (typeof values === "object") return `object of (${inner(values)})`;
  return type + (Math.abs(minimum) < 1e9 ? ` from ${minimum}` : "") + (maximum < 1e9 ? ` to ${maximum}` : "");
}
