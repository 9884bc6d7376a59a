// One input, and each model's answer to it. An answer is taken down the moment that its input changes.
import { calls } from "./calls.js";
import { details, element, failure, field, setChildren, waiting } from "./dom.js";
import { ask } from "./server.js";
import { statusTable } from "./status.js";

const PAUSE = 300; // milliseconds without a change, after which the input is sent

// An answer may change when any of this does.
export const whatAnswers = ({ name, version, files, traffic, default_for: tasks }) => [name, version, files, traffic, tasks];

export function panel({ title, about, input: makeInput, view, query, isOwn }, example) {
  const input = makeInput(example, refresh);
  const result = element("div", { className: "result", ariaLive: "polite" });
  const chooser = element("select", { onchange: showCalls });
  const [chooserField, code, status] = [field("Model to call", chooser), element("div"), statusTable()];
  const heading = isOwn ? `${title}: ${example.model}` : title;
  const node = element(
    "section",
    { className: example.task ?? "tensors", ariaLabel: heading },
    element("h2", {}, heading),
    element("p", {}, about),
    element("div", { className: "work" }, input.node, result),
    details("Call it from curl or Python", chooserField, code),
    Object.assign(details("Versions, traffic and drift", status.node), { open: isOwn }),
  );
  const opened = new Set(); // the heat maps and such that the user has open
  let [models, routing, body, timer, hasFailed, isSeen] = [[], "", null, 0, false, false];
  let current = new AbortController();

  function pathFor(name, options) {
    if (!example.task) return `/v2/models/${encodeURIComponent(name)}/infer`;
    return `${example.path}?${new URLSearchParams({ model: name, ...options })}`;
  }

  function showCalls() {
    code.replaceChildren(element("div", {}, body ? calls(pathFor(chooser.value), { body }) : "Give it an input first."));
  }

  function refresh() {
    if (!isSeen) return;
    current.abort();
    const { signal } = (current = new AbortController());
    clearTimeout(timer);
    timer = setTimeout(() => run(signal), PAUSE);
    result.style.minHeight = `${result.offsetHeight}px`; // so that the page does not jump while the user types
    result.replaceChildren();
    code.replaceChildren();
  }

  async function run(signal) {
    const given = await Promise.try(input.body).catch((error) => error);
    if (signal.aborted) return;
    [body, hasFailed] = [given instanceof Error ? null : given, false];
    showCalls();
    const cards = body ? models.map((model) => element("article", {}, cardHeading(model), waiting())) : [];
    result.replaceChildren(...(given instanceof Error ? [failure(given)] : cards));
    for (const [place, card] of cards.entries()) {
      await fill(card, models[place], signal); // one at a time, so that each model's time is its own
      if (signal.aborted) return;
    }
    result.style.minHeight = "";
  }

  async function fill(card, model, signal) {
    try {
      const sent = body;
      const reply = await ask(pathFor(model.name, query), { body: sent, signal });
      card.replaceChildren(cardHeading(model, reply), element("div", {}, await view(reply, sent)));
    } catch (error) {
      hasFailed ||= !signal.aborted;
      card.replaceChildren(cardHeading(model), failure(error));
    }
    for (const fold of card.querySelectorAll("details")) {
      fold.open = opened.has(model.name);
      fold.ontoggle = () => opened[fold.open ? "add" : "delete"](model.name);
    }
  }

  function cardHeading({ name, description = "", default_for: tasks }, reply) {
    const timing = reply ? `version ${reply.version ?? reply.model_version}, ${reply.milliseconds.toFixed(1)} ms` : "";
    const mark = tasks.includes(example.task) ? element("mark", { title: "It answers a request that names no model." }, "default") : "";
    return element("h3", { title: description }, name, " ", mark, " ", element("small", {}, timing));
  }

  // A panel that nobody looks at sends nothing, which keeps made-up inputs out of a model's traffic.
  new IntersectionObserver((entries, observer) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    isSeen = true;
    refresh();
  }).observe(node);
  if (input.drop) {
    node.ondragover = (event) => event.preventDefault();
    node.ondrop = (event) => {
      event.preventDefault();
      if (event.dataTransfer.files[0]) input.drop(event.dataTransfer.files[0]);
    };
  }

  return {
    node,
    heading,
    refresh,
    forget: status.forget,
    retry: () => hasFailed && refresh(),
    update(versions) {
      status.update(versions);
      const now = JSON.stringify(versions.map(whatAnswers));
      if (now === routing) return;
      const isDefault = (model) => model.default_for.includes(example.task);
      models = [...new Map(versions.map((model) => [model.name, model])).values()].sort((a, b) => isDefault(b) - isDefault(a));
      setChildren(chooser, models.map(({ name }) => [...chooser.options].find(({ value }) => value === name) ?? new Option(name, name)));
      [routing, chooserField.hidden] = [now, models.length === 1];
      refresh();
    },
  };
}
