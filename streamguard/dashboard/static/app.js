"use strict";
// Text from the guard reaches the page only through textContent and fillText, so a name can never be markup.

const POLL_MS = 200, SILENCE_MS = 1200, KEPT = 200, TRACE_STEPS_PER_SD = 20, SMALLEST_P = 0.001;
const TONES = { ok: "good", attack: "bad", alarm: "bad", error: "bad", warming_up: "idle" };
const BUDGETED = ["attack", "low_confidence"];
const byId = (id) => document.getElementById(id);
const colours = {};
const colour = (name) => colours[name] ??= getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const isRoutine = (decision) => decision.cause === "idle" || decision.cause === "pending";
const toneOf = (decision) => (isRoutine(decision) ? "idle" : TONES[decision.reason] ?? "warn");
const words = (reason) => reason.replace("_", " ");
const percent = (share) => `${Math.round(100 * share)}%`;
const microvolts = (value) => `${Number(value.toPrecision(2))} µV`;
const clock = (decision) => new Date(1000 * decision.issued_at).toLocaleTimeString("en-GB");
const depth = (p) => Math.min(Math.log(p) / Math.log(SMALLEST_P), 1);

let state = null, decisions = [], unlisted = [], heard = performance.now(), chosenChannel = "", inspected = null;
let touched = -Infinity, isPointedAt = false;
const epochs = new Map();

// The page may share two cores with the guard, so it redraws only what has changed.
function write(node, text, tone) {
  if (node.textContent !== text) node.textContent = text;
  if (node.className !== tone) node.className = tone;
}

const say = (id, text, tone = "") => write(byId(id), text, tone);

function outcome(decision) {
  if (decision.command !== null) return decision.command;
  if (isRoutine(decision) || decision.cause === "unproven") return decision.cause;
  return words(decision.reason) + (decision.cause && decision.cause !== decision.reason ? `: ${words(decision.cause)}` : "");
}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function canvas(id) {
  const node = byId(id), { clientWidth: width, clientHeight: height } = node;
  node.width = width * devicePixelRatio;
  node.height = height * devicePixelRatio;
  const pen = node.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  pen.fillStyle = colour("dim");
  return { pen, width, height };
}

function drawTraces(id, signal, absent) {
  const { pen, width, height } = canvas(id);
  byId(id).dataset.channels = JSON.stringify(signal?.traces?.map((_, row) => state.channels[signal.first + row]) ?? []);
  if (!signal?.traces) return pen.fillText(absent, 4, height / 2);
  const left = 52, row = height / signal.traces.length;
  signal.traces.forEach((trace, place) => {
    const middle = (place + 0.5) * row, name = state.channels[signal.first + place], isBad = name === signal.blamed;
    pen.strokeStyle = colour(isBad ? "bad" : "trace");
    pen.fillStyle = colour(isBad ? "bad" : "dim");
    pen.fillText(name, 0, middle, left - 6);
    pen.beginPath();
    trace.forEach((value, i) => {
      const rise = Math.max(-1.5, Math.min(1.5, value / TRACE_STEPS_PER_SD / 7));
      pen.lineTo(left + (i / (trace.length - 1)) * (width - left), middle - rise * row);
    });
    pen.stroke();
  });
}

function drawHistory() {
  const { pen, width, height } = canvas("history"), left = 36, y = (p) => 8 + depth(p) * (height - 16);
  for (const p of [1, 0.1, 0.01, 0.001]) pen.fillText(p, 0, y(p));
  pen.fillRect(left, y(state.budget), width, 1);
  const scored = decisions.filter((decision) => decision.p_value !== null).slice(-60);
  scored.forEach((decision, i) => {
    const tone = toneOf(decision);
    pen.fillStyle = colour(tone === "idle" ? "dim" : tone);
    pen.beginPath();
    pen.arc(left + 4 + (i / Math.max(scored.length - 1, 30)) * (width - left - 8), y(decision.p_value), 3, 0, 7);
    pen.fill();
  });
}

function reading(name, p, hasRejected, phrase, limit) {
  const bar = element("i", ""), track = element("div", "track", bar);
  bar.style.width = `${100 * depth(p)}%`;
  if (limit) track.appendChild(element("b", "")).style.left = `${100 * depth(limit)}%`;
  return element("div", `reading ${hasRejected ? "bad" : "good"}`,
    element("span", "", name), track, element("span", "", p.toFixed(3)), element("small", "", phrase));
}

// Red is what the guard decided. A detector's own p-value cannot tell: a short calibration gives it a floor.
function showReadings(id, decision) {
  byId(id).replaceChildren(...(decision?.p_value == null ? [] : [
    reading("fused", decision.p_value, decision.p_value <= state.budget, "all together; past the mark rejects", state.budget),
    ...Object.entries(decision.detectors).map(([name, one]) => reading(name, one.p_value, name === decision.cause, state.phrases[name] ? `flags: ${state.phrases[name]}` : "")),
  ]));
}

function fetchEpoch(seq) {
  if (!epochs.has(seq)) epochs.set(seq, fetch(`epochs/${seq}`).then((reply) => reply.json()).catch(() => null));
  if (epochs.size > 2 * KEPT) epochs.delete(epochs.keys().next().value);
  return epochs.get(seq);
}

async function inspect(decision) {
  const { prediction, epoch, proof } = inspected = decision;
  byId("inspector").className = toneOf(decision);
  say("inspector-title", `#${decision.seq} at ${clock(decision)}: ${decision.decision}, ${outcome(decision)}`);
  say("inspector-why", `${decision.detail}.`
    + (prediction ? ` The classifier said ${prediction.label} (${percent(prediction.probabilities[prediction.label])}).` : "")
    + (proof ? ` The witness proves ${proof.label} to a radius of ${microvolts(proof.radius_uv)}.` : "")
    + (epoch.marker === null ? "" : ` Marker: ${epoch.marker}.`));
  showReadings("inspector-detectors", decision);
  byId("inspector").showModal();
  drawTraces("inspector-traces", null, "Loading.");
  const held = await fetchEpoch(decision.seq);
  if (inspected === decision) drawTraces("inspector-traces", held, "The guard holds no samples of this epoch.");
}

function decisionRow(decision) {
  const button = element("button", toneOf(decision),
    element("span", "", `#${decision.seq}`), element("time", "", clock(decision)),
    element("strong", "", decision.decision), element("span", "", outcome(decision)));
  button.title = decision.detail;
  button.onclick = () => inspect(decision);
  return element("li", decision.command !== null || isRoutine(decision) ? "passed" : "", button);
}

function showBanner(headline, tone, detail) {
  const isShadow = state?.status.mode === "shadow";
  byId("banner").className = tone;
  byId("mode").hidden = !isShadow || headline === "Shadow mode";
  say("headline", headline);
  say("detail", detail);
  const isAlarm = state?.status.alarm.raised && !state.ended;
  document.title = `${isAlarm ? "⚠ ALARM" : headline}${isShadow ? " (shadow)" : ""} · StreamGuard`;
}

function showStatus() {
  const { status, outlook, check } = state;
  showBanner(outlook.headline, outlook.tone, outlook.detail);
  say("identity", `guard ${status.guard} · ${state.name} · ${status.mode}${state.synthetic ? " · fitted on synthetic EEG" : ""}`);
  const problems = Object.entries(status.problems).filter(([, text]) => text !== outlook.detail && !state.ended);
  byId("problems").replaceChildren(...problems.map(([part, text]) => element("li", "", `${part}: ${text}`)));
  say("alarm", status.alarm.raised ? "raised" : percent(status.alarm.level), status.alarm.raised ? "bad" : "");
  byId("alarm-level").style.width = percent(status.alarm.level);
  say("check", check ? words(check.verdict) : "none", { go: "good", no_go: "bad" }[check?.verdict] ?? "warn");
  say("check-summary", check?.summary ?? "run streamguard verify");
  say("skipped", Object.entries(state.skipped).map(([name, why]) => `${name} is skipped: ${why}.`).join(" "));
}

function showRejects() {
  const tallies = [state.tally.recent, state.tally.overall];
  const total = (tally, names = Object.keys(tally)) => names.reduce((sum, name) => sum + (tally[name] ?? 0), 0);
  const row = (tone, ...cells) => element("tr", tone, ...cells.map((cell) => element("td", "", cell)));
  const shares = (names) => tallies.map((tally) => (total(tally) ? percent(total(tally, names) / total(tally)) : "n/a"));
  const reasons = Object.keys(state.tally.overall).filter((name) => name !== "passed");
  const isOver = total(tallies[1], BUDGETED) > state.budget * total(tallies[1]);
  byId("rejects").replaceChildren(
    row("idle", "", `last ${total(tallies[0])}`, `all ${total(tallies[1])}`),
    row("", "any reason", ...shares(reasons)),
    row(isOver ? "warn" : "", `detectors (budget ${percent(state.budget)})`, ...shares(BUDGETED)),
    ...reasons.map((name) => row("idle", words(name), ...shares([name]))),
  );
}

function showSignal() {
  const list = byId("quality"), count = state.traces?.length, all = state.channels.length;
  drawTraces("traces", state, "No signal.");
  say("channels-shown", `filtered, last 4 s${count < all ? `; channels ${state.first + 1}-${state.first + count} of ${all}` : ""}`);
  // The buttons stay, and only their text changes, so that a click cannot fall between two of them.
  while (list.children.length > all) list.lastChild.remove();
  while (list.children.length < all) list.append(element("li", "", element("button", "")));
  state.channels.forEach((name, channel) => {
    const button = list.children[channel].firstChild, ratio = state.rms?.[channel] / 100, off = Math.max(ratio, 1 / ratio);
    const isBad = name === state.blamed || off >= state.max_ratio;
    write(button, state.rms ? `${name} ${ratio.toFixed(1)}×` : name, !state.rms ? "idle" : isBad ? "bad" : off < 2.5 ? "good" : "warn");
    button.ariaPressed = name === chosenChannel;
    button.onclick = () => { chosenChannel = name === chosenChannel ? "" : name; };
    list.children[channel].style.order = name === state.blamed ? -1 : 0;
  });
}

function showList() {
  const list = byId("decisions");
  const isHeld = isPointedAt || list.scrollTop > 0 || byId("inspector").open || performance.now() - touched < 3000;
  say("held", isHeld && unlisted.length ? `held still; ${unlisted.length} newer` : "select one to see its epoch");
  if (isHeld && list.children.length) return;
  list.prepend(...unlisted.splice(0).map(decisionRow).reverse());
  while (list.children.length > decisions.length) list.lastChild.remove();
}

function showProof(last) {
  const label = last?.command ?? (last?.leading ?? last?.prediction)?.label;
  const proof = last?.proof?.label === label ? last?.proof : null, guarantee = state.guarantee_uv;
  const holds = proof?.radius_uv > state.needed_uv;
  say("proof", proof ? microvolts(proof.radius_uv) : "none", proof && guarantee ? (holds ? "good" : "warn") : "");
  say("guarantee", guarantee ? `a guarantee of ${microvolts(guarantee)} needs ${microvolts(state.needed_uv)}` : "this guard has no guarantee");
  byId("building").hidden = !state.has_rule;
  say("leading", last?.leading ? `${last.leading.label} ${percent(last.leading.nearness)}` : "nothing");
  byId("nearness").style.width = percent(last?.leading?.nearness ?? 0);
}

function showDecisions(fresh) {
  decisions = decisions.concat(fresh).slice(-KEPT);
  unlisted = unlisted.concat(fresh).slice(-KEPT);
  const last = decisions.at(-1);
  say("last", last ? last.decision + (last.command === null ? "" : `: ${last.command}`) : "none yet", last ? toneOf(last) : "");
  say("cause", !last ? "" : last.command === null ? outcome(last) : `at ${clock(last)}`);
  const times = decisions.filter((one) => one.prediction).map((one) => one.latency_ms).sort((a, b) => a - b);
  say("latency", times.length ? `${times[times.length >> 1].toFixed(1)} / ${times.at(-1).toFixed(1)} ms` : "n/a");
  say("latency-of", times.length ? `of the last ${times.length} scored epochs` : "");
  say("detectors-of", !last ? "" : last.prediction ? `epoch #${last.seq}${last.cause in last.detectors ? `, rejected by ${last.cause}` : ""}` : `epoch #${last.seq} was not scored: ${outcome(last)}`);
  showReadings("detectors", last);
  showProof(last);
  drawHistory();
}

async function poll() {
  try {
    const query = new URLSearchParams({ run: state?.status.run ?? "", after: decisions.at(-1)?.seq ?? "", channel: chosenChannel });
    const next = await (await fetch(`state?${query}`, { signal: AbortSignal.timeout(2 * SILENCE_MS) })).json();
    if (next.status.run !== state?.status.run) {
      decisions = [];
      unlisted = [];
      epochs.clear();
      byId("decisions").replaceChildren();
    }
    state = next.ended && state ? { ...next, traces: state.traces, rms: state.rms, first: state.first } : next;
    heard = performance.now();
    document.body.classList.remove("silent");
    showStatus();
    showRejects();
    showSignal();
    showDecisions(next.decisions);
    showList();
    // The server is about to go, and the epochs with it.
    if (state.ended) decisions.toReversed().forEach((decision) => fetchEpoch(decision.seq));
  } catch {
    // The watchdog below reports it.
  }
  setTimeout(poll, POLL_MS);
}

byId("decisions").onpointerenter = (event) => { isPointedAt = event.pointerType === "mouse"; };
byId("decisions").onpointerleave = () => { isPointedAt = false; };
byId("decisions").ontouchstart = () => { touched = performance.now(); };
byId("only-rejects").onchange = (event) => byId("decisions").classList.toggle("only-rejects", event.target.checked);
setInterval(() => {
  const quiet = performance.now() - heard;
  if (quiet < SILENCE_MS) return;
  showList();
  if (state?.ended) return;
  document.body.classList.add("silent");
  showBanner("The guard is silent", "bad", `Nothing for ${Math.round(quiet / 1000)} s. Everything below is old, and no command can be trusted.`);
}, POLL_MS);
poll();
