// Keeps the page in step with what the server has loaded.
import { element, failure, note, setChildren } from "./dom.js";
import { panel, whatAnswers } from "./panel.js";
import { ask, keyField } from "./server.js";
import { TASKS } from "./tasks.js";

const POLL = 2000; // milliseconds
const PATIENCE = 8000;

const [notices, links, main] = ["#notices", "nav", "main"].map((selector) => document.querySelector(selector));
let panels = new Map();
let [examples, loaded, said, wasDown] = [[], "", "", false];

function say(errors, otherwise = []) {
  const text = JSON.stringify([errors.map((error) => error.message), otherwise]);
  if (text !== said) notices.replaceChildren(...errors.map(failure), ...otherwise.map((each) => note(each)));
  said = text;
}

// A panel lasts while its input keeps its form, so what was typed outlives a new version.
function arrange(models) {
  const next = new Map();
  for (const [task, kind] of TASKS) {
    const able = examples.filter((example) => example.task === task);
    for (const group of kind.isOwn ? able.map((example) => [example]) : able.length ? [able] : []) {
      const key = kind.isOwn ? JSON.stringify(group) : task;
      next.set(key, panels.get(key) ?? withLink(panel(kind, group[0])));
      next.get(key).update(models.filter(({ name }) => group.some(({ model }) => model === name)));
    }
  }
  panels = next;
  setChildren(main, [...panels.values()].map(({ node }) => node));
  setChildren(links, panels.size > 1 ? [...panels.values()].map(({ link }) => link) : []);
}

function withLink(made) {
  made.node.id = made.heading.toLowerCase().replace(/[\s:]+/g, "-");
  return { ...made, link: element("a", { href: `#${encodeURIComponent(made.node.id)}` }, made.heading) };
}

async function look() {
  try {
    const signal = AbortSignal.timeout(PATIENCE);
    const { models, unavailable } = await ask("/v1/models", { signal });
    const now = JSON.stringify(models.map(whatAnswers));
    if (now !== loaded || wasDown) ({ examples } = await ask("/v1/examples", { signal }));
    arrange(models);
    if (wasDown) panels.forEach(({ retry }) => retry());
    [loaded, wasDown] = [now, false];
    const errors = unavailable.map(({ name, version, reason }) => ({ message: `${name}${version && `, version ${version},`} is not served: ${reason}` }));
    say(errors, models.length ? [] : ["No model is loaded."]);
  } catch (error) {
    wasDown = true;
    panels.forEach(({ forget }) => forget());
    say([error]);
  }
}

let looking = Promise.resolve();
const lookNext = () => (looking = looking.then(look)); // in turn, so that a late reply never replaces a newer one
keyField("key").onchange = () => {
  panels.forEach(({ refresh }) => refresh());
  lookNext();
};
for (;;) {
  if (!document.hidden || !loaded) await lookNext();
  await new Promise((resolve) => setTimeout(resolve, POLL));
}
