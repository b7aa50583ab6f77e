// Single epochs: their list, their detectors and the dialog that shows one.
import { Feed, byId, clock, element, percent, say, tableRow, words } from "./dom.js";
import { depth, drawHistory, drawTraces } from "./drawing.js";

const MOST_LISTED = 20000, MOST_LATEST = 60;
const TONES = { ok: "good", attack: "bad", alarm: "bad", error: "bad" };
const BUDGETED = ["flagged"];

const feed = new Feed("decisions", decisionRow, MOST_LISTED);
let state = null, latest = [], inspected = null, lastEpochs = null;

// These have passed every check, or are not judged yet. To a person they are no rejects.
const isRoutine = (decision) => ["idle", "pending", "no_response", "warmup"].includes(decision.cause);
const toneOf = (decision) => (isRoutine(decision) ? "idle" : decision.undelivered ? "bad" : TONES[decision.reason] ?? "warn");
export const lastDecision = () => latest.at(-1);

function outcome({ command, reason, cause, undelivered }) {
  if (command !== null) return undelivered ? `${command}, not delivered` : command;
  if (reason === "warming_up") return cause === "settling" ? "the filter is settling" : "warming up";
  if (reason === "low_confidence") return cause === "pending" ? "no command yet" : words(cause);
  return (reason === "attack" ? "flagged" : words(reason)) + (cause && cause !== reason ? `: ${words(cause)}` : "");
}

function reading(name, p, hasRejected, caption, limit) {
  const bar = element("i", ""), track = element("div", "track", bar);
  bar.style.width = `${100 * depth(p)}%`;
  if (limit) track.appendChild(element("b", "")).style.left = `${100 * depth(limit)}%`;
  return element("div", `reading ${hasRejected ? "bad" : "good"}`,
    element("span", "", name), track, element("span", "", p.toFixed(3)), element("small", "", caption));
}

// Red is what the guard decided. A detector's own p-value cannot tell: a short calibration gives it a floor.
function showReadings(id, decision) {
  if (decision?.p_value == null) return byId(id).replaceChildren();
  const each = Object.entries(decision.detectors).map(([name, one]) => {
    const hasRejected = name === decision.cause, phrase = state.phrases[name];
    return reading(name, one.p_value, hasRejected, phrase ? `${hasRejected ? "found" : "looks for"}: ${phrase}` : "");
  });
  const fused = reading("together", decision.p_value, decision.p_value <= state.budget, "rejects if it passes the mark", state.budget);
  byId(id).replaceChildren(fused, ...each);
}

const fetchJson = (path) => fetch(path).then((reply) => reply.json()).catch(() => null);

// The server is about to go, and the epochs with it.
export function keepLastEpochs() {
  lastEpochs ??= fetchJson("epochs");
}

async function inspect(decision) {
  const { prediction, epoch } = inspected = decision;
  byId("inspector").className = toneOf(decision);
  say("inspector-title", `#${decision.seq} at ${clock(decision.issued_at)}: ${decision.decision}, ${outcome(decision)}`);
  say("inspector-why", `${decision.detail}.`
    // One flash or block names no item.
    + (prediction && !state.spells ? ` The classifier said ${prediction.label} (${percent(prediction.probabilities[prediction.label])}).` : "")
    + (epoch.marker === null ? "" : ` Marker: ${epoch.marker}.`));
  showReadings("inspector-detectors", decision);
  byId("inspector").showModal();
  drawTraces("inspector-traces", state.channels, null, "Loading.");
  const signal = lastEpochs ? (await lastEpochs)?.[decision.seq] : await fetchJson(`epochs/${decision.seq}`);
  if (inspected === decision) drawTraces("inspector-traces", state.channels, signal, "The guard holds no samples of this epoch.");
}

function decisionRow(decision) {
  const button = element("button", toneOf(decision),
    element("span", "", `#${decision.seq}`), element("time", "", clock(decision.issued_at)),
    element("strong", "", decision.decision), element("span", "", outcome(decision)));
  button.title = decision.detail;
  button.onclick = () => inspect(decision);
  return element("li", decision.command === null ? "" : "passed", button);
}

function showRejects() {
  const tallies = [state.tally.recent, state.tally.overall];
  const total = (tally, names = Object.keys(tally)) => names.reduce((sum, name) => sum + (tally[name] ?? 0), 0);
  const shares = (names) => tallies.map((tally) => (total(tally) ? percent(total(tally, names) / total(tally)) : "n/a"));
  const reasons = Object.keys(state.tally.overall).filter((name) => name !== "passed" && !BUDGETED.includes(name));
  const isOver = total(tallies[1], BUDGETED) > state.budget * total(tallies[1]);
  byId("rejects").replaceChildren(
    tableRow("idle", "", `last ${total(tallies[0])}`, `all ${total(tallies[1])}`),
    tableRow("", "any reason", ...shares([...reasons, ...BUDGETED])),
    tableRow(isOver ? "warn" : "", `detectors (budget ${percent(state.budget)})`, ...shares(BUDGETED)),
    ...reasons.map((name) => tableRow("idle", words(name), ...shares([name]))),
  );
}

export function forgetDecisions() {
  latest = [];
  lastEpochs = null;
  feed.clear();
}

// With no news, as when the guard has gone, this still lets a list that was held catch up.
export const releaseDecisions = () => feed.add([]);

export function showDecisions(news) {
  state = news;
  feed.add(news.decisions.filter((decision) => !isRoutine(decision)));
  if (news.decisions.length === 0 && latest.length > 0) return;
  latest = latest.concat(news.decisions).slice(-MOST_LATEST);
  const last = latest.at(-1), scored = latest.filter((decision) => decision.p_value !== null);
  say("last", !last ? "none yet" : isRoutine(last) ? "waiting" : last.decision, last ? toneOf(last) : "");
  say("cause", last ? `#${last.seq} at ${clock(last.issued_at)}, ${outcome(last)}` : "");
  const times = scored.map((decision) => decision.latency_ms).sort((a, b) => a - b);
  say("latency", times.length ? `${times[times.length >> 1].toFixed(1)} / ${times.at(-1).toFixed(1)} ms` : "n/a");
  say("latency-of", times.length ? `of the last ${times.length} scored epochs` : "");
  say("detectors-of", !last ? "" : last.prediction ? `epoch #${last.seq}` : `epoch #${last.seq} was not scored: ${outcome(last)}`);
  showReadings("detectors", last);
  showRejects();
  drawHistory(scored.map((decision) => ({ p: decision.p_value, tone: toneOf(decision) })), state.budget);
}

byId("only-rejects").onchange = (event) => feed.showOnly((decision) => !event.target.checked || decision.command === null);
