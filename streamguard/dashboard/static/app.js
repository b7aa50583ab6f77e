"use strict";
// Text from the guard reaches the page only through textContent and fillText, so a name can never be markup.

const POLL_MS = 200, SILENCE_MS = 1200, KEPT = 200, TRACE_STEPS_PER_SD = 20, SMALLEST_P = 0.001;
const TONES = { ok: "good", attack: "bad", alarm: "bad", error: "bad", warming_up: "idle" };
const STATES = {
  running: ["Guarding", "good"], warming_up: ["Warming up", "warn"], waiting: ["Waiting for EEG", "warn"],
  stalled: ["No decisions: stalled", "bad"], refused: ["Stream refused", "bad"], offline: ["Offline", "bad"],
};
const byId = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const toneOf = (decision) => TONES[decision.reason] ?? "warn";
const words = (reason) => reason.replace("_", " ");
const depth = (p) => Math.min(Math.log(p) / Math.log(SMALLEST_P), 1);

let state = null, decisions = [], heard = performance.now();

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

function drawTraces(id, traces, absent) {
  const { pen, width, height } = canvas(id);
  if (!traces) return pen.fillText(absent, 4, height / 2);
  const left = 52, row = height / traces.length;
  pen.strokeStyle = colour("trace");
  traces.forEach((trace, channel) => {
    const middle = (channel + 0.5) * row;
    pen.fillText(state.channels[channel], 0, middle, left - 6);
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

function showReadings(id, decision) {
  const rows = decision?.p_value == null ? [] : [
    ["fused", decision.p_value, state.budget],
    ...Object.entries(decision.detectors).map(([name, one]) => [name, one.p_value, state.limits[name]]),
  ];
  byId(id).replaceChildren(...rows.map(([name, p, limit]) => {
    const bar = element("i", ""), mark = element("b", "");
    bar.style.width = `${100 * depth(p)}%`;
    mark.style.left = `${100 * depth(limit)}%`;
    const track = element("div", "track", bar, mark);
    return element("div", `reading ${p <= limit ? "bad" : "good"}`, element("span", "", name), track, element("span", "", p.toFixed(3)));
  }));
}

async function inspect(decision) {
  const { prediction, epoch } = decision;
  byId("inspector").className = toneOf(decision);
  byId("inspector-title").textContent = `#${decision.seq}: ${decision.decision}, ${words(decision.reason)}`;
  byId("inspector-why").textContent = `${decision.detail}.`
    + (prediction ? ` The classifier said ${prediction.label} (${Math.round(100 * prediction.probabilities[prediction.label])}%).` : "")
    + (epoch.marker === null ? "" : ` Marker: ${epoch.marker}.`);
  showReadings("inspector-detectors", decision);
  byId("inspector").showModal();
  const held = await fetch(`epochs/${decision.seq}`).then((reply) => reply.json()).catch(() => null);
  drawTraces("inspector-traces", held?.traces, "The guard holds no samples of this epoch.");
}

function decisionRow(decision) {
  const button = element("button", toneOf(decision),
    element("span", "", `#${decision.seq}`), element("strong", "", decision.decision),
    element("span", "", decision.command ?? words(decision.reason)),
    element("span", "", decision.p_value === null ? "" : `p ${decision.p_value.toFixed(3)}`));
  button.title = decision.detail;
  button.onclick = () => inspect(decision);
  return element("li", "", button);
}

function showBanner(headline, tone, detail) {
  byId("banner").className = tone;
  byId("headline").textContent = headline;
  byId("detail").textContent = detail;
}

function showStatus() {
  const { status } = state, shadow = status.mode === "shadow";
  let [headline, tone] = STATES[status.state] ?? [status.state, "warn"], detail = status.detail;
  if (status.state === "running" && status.alarm.raised) {
    [headline, tone, detail] = ["Alarm", "bad", "Recent epochs add up to an attack, or to a changed signal."];
  } else if (status.state === "running" && shadow) {
    [headline, tone, detail] = ["Shadow mode", "idle", "Decisions are published where no device acts on them."];
  }
  showBanner(headline, tone, detail);
  byId("identity").textContent = `guard ${status.guard} · ${state.name} · ${status.mode}${state.synthetic ? " · fitted on synthetic EEG" : ""}`;
  byId("problems").replaceChildren(...Object.entries(status.problems).map(([part, text]) => element("li", "", `${part}: ${text}`)));
  byId("accepted").textContent = `${status.counts.ok ?? 0} of ${Object.values(status.counts).reduce((a, b) => a + b, 0)}`;
  byId("alarm").textContent = status.alarm.raised ? "raised" : `${Math.round(100 * status.alarm.level)}%`;
  byId("alarm").className = status.alarm.raised ? "bad" : "";
  byId("alarm-level").style.width = `${100 * status.alarm.level}%`;
  byId("skipped").textContent = Object.entries(state.skipped).map(([name, why]) => `${name} is skipped: ${why}.`).join(" ");
}

function showSignal() {
  drawTraces("traces", state.traces, "No signal.");
  byId("quality").replaceChildren(...state.channels.map((name, channel) => {
    if (!state.rms) return element("li", "idle", name);
    const ratio = state.rms[channel] / 100, off = Math.max(ratio, 1 / ratio);
    return element("li", off < 2.5 ? "good" : off < state.max_ratio ? "warn" : "bad", `${name} ${ratio.toFixed(1)}×`);
  }));
}

function showDecisions(fresh) {
  decisions = decisions.concat(fresh).slice(-KEPT);
  const list = byId("decisions"), last = decisions.at(-1);
  list.prepend(...fresh.map(decisionRow).reverse());
  while (list.children.length > decisions.length) list.lastChild.remove();
  byId("last").textContent = last ? `${last.decision}: ${last.command ?? words(last.reason)}` : "none yet";
  byId("last").className = last ? toneOf(last) : "";
  const scored = decisions.filter((decision) => decision.prediction);
  const times = scored.map((decision) => decision.latency_ms).sort((a, b) => a - b);
  byId("latency").textContent = times.length ? `${times[times.length >> 1].toFixed(1)} / ${times.at(-1).toFixed(1)} ms` : "n/a";
  showReadings("detectors", scored.at(-1));
  drawHistory();
}

async function poll() {
  try {
    const query = new URLSearchParams({ run: state?.status.run ?? "", after: decisions.at(-1)?.seq ?? "" });
    const next = await (await fetch(`state?${query}`, { signal: AbortSignal.timeout(2 * SILENCE_MS) })).json();
    if (next.status.run !== state?.status.run) decisions = [];
    state = next;
    heard = performance.now();
    document.body.classList.remove("silent");
    showStatus();
    showSignal();
    showDecisions(next.decisions);
  } catch {
    // The watchdog below reports it.
  }
  setTimeout(poll, POLL_MS);
}

setInterval(() => {
  const quiet = performance.now() - heard;
  if (quiet < SILENCE_MS) return;
  document.body.classList.add("silent");
  showBanner("The guard is silent", "bad", `Nothing for ${Math.round(quiet / 1000)} s. Everything below is old, and no command can be trusted.`);
}, POLL_MS);
poll();
