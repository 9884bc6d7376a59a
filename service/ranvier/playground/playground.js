import "./digits.js";
import "./text.js";
import { ask, curl, panel, table } from "./common.js";

const RATE_SECONDS = 2;

let before = { at: 0, counts: new Map() };
const modelsCurl = curl("v1/models");
const refreshModels = panel(document.querySelector("#models"), async () => {
  const { models } = await ask("v1/models");
  const now = { at: performance.now(), counts: new Map(models.map((m) => [`${m.name}/${m.version}`, m.requests])) };
  const rows = models.map(({ name, version, tasks, requests, scores: [score] = [] }) => [
    name,
    version,
    tasks[0] ?? "tensors",
    ((1000 * (requests - (before.counts.get(`${name}/${version}`) ?? requests))) / (now.at - before.at)).toFixed(1),
    score ? `${score.value.toPrecision(4)} ${score.metric}, ${score.data}` : "",
  ]);
  before = now;
  return [table(["Model", "Version", "Task", "Requests/s", "Score"], rows), modelsCurl];
});
refreshModels();
setInterval(() => document.hidden || refreshModels(), 1000 * RATE_SECONDS);
