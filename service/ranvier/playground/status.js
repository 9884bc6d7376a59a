// A table of versions, with their routing and load. Its cells are changed in place.
import { element, percent, setChildren, setText, table } from "./dom.js";

const HEADINGS = ["Model", "Version", "Traffic", "Requests/s", "Latency", "Batch size", "Drift", "Score"];
const UNKNOWN = "–";
const NOTHING = { requests: 0, seconds: 0, runs: 0, rows: 0 };

export function statusTable() {
  const node = table(HEADINGS, [], { className: "status", tabIndex: 0 });
  let rows = new Map();
  return {
    node,
    update(versions) {
      rows = new Map(versions.map(({ name, version }) => `${name}/${version}`).map((key) => [key, rows.get(key) ?? statusRow()]));
      [...rows.values()].forEach((row, place) => row.update(versions[place]));
      setChildren(node, [node.firstChild, ...[...rows.values()].map((row) => row.node)]);
    },
    forget: () => rows.forEach((row) => row.forget()),
  };
}

// Latency and batch size are means over the latest interval that had requests.
function statusRow() {
  const cells = HEADINGS.map(() => element("td"));
  const write = (texts, from = 0) => texts.forEach((text, place) => setText(cells[from + place], text));
  let before = null;
  let means = [UNKNOWN, UNKNOWN];
  return {
    node: element("tr", {}, cells),
    update(now) {
      if (before?.requests > now.requests) before = null; // the server has started again
      const since = (total) => now[total] - (before ?? NOTHING)[total];
      const at = performance.now();
      if (!before) means = [UNKNOWN, UNKNOWN];
      if (since("requests") > 0 && since("runs") > 0) {
        means = [`${((1000 * since("seconds")) / since("requests")).toFixed(2)} ms`, (since("rows") / since("runs")).toFixed(1)];
      }
      const rate = before ? ((1000 * since("requests")) / (at - before.at)).toFixed(1) : UNKNOWN;
      const score = now.scores?.[0];
      write([now.name, now.version, traffic(now), rate, ...means, drift(now), score ? `${score.text} on ${score.data}` : UNKNOWN]);
      before = { ...now, at };
    },
    forget() {
      before = null;
      write(Array(5).fill(UNKNOWN), HEADINGS.indexOf("Traffic"));
    },
  };
}

function traffic({ traffic: share, is_shadow: isShadow, held_back: reason }) {
  return share ? percent(share).replace(".0", "") : (reason ?? (isShadow ? "shadow" : "only by name"));
}

function drift({ drifted }) {
  return drifted === null ? "too few requests" : drifted.length ? `in ${drifted.join(", ")}` : "none";
}
