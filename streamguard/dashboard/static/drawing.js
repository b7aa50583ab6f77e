// The canvases.
import { byId } from "./dom.js";

const TRACE_STEPS_PER_SD = 20, SMALLEST_P = 0.001;
const colours = {};
const colour = (name) => colours[name] ??= getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

// How small a p-value is, from 0 to 1.
export const depth = (p) => Math.min(Math.log(p) / Math.log(SMALLEST_P), 1);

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

export function drawTraces(id, channels, signal, absent) {
  const { pen, width, height } = canvas(id);
  byId(id).dataset.channels = JSON.stringify(signal?.traces?.map((_, row) => channels[signal.first + row]) ?? []);
  if (!signal?.traces) return pen.fillText(absent, 4, height / 2);
  const left = 52, row = height / signal.traces.length;
  signal.traces.forEach((trace, place) => {
    const middle = (place + 0.5) * row, name = channels[signal.first + place], isBad = name === signal.blamed;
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

// Each point has a p-value and a tone.
export function drawHistory(points, budget) {
  const { pen, width, height } = canvas("history"), left = 36, y = (p) => 8 + depth(p) * (height - 16);
  for (const p of [1, 0.1, 0.01, 0.001]) pen.fillText(p, 0, y(p));
  pen.fillRect(left, y(budget), width, 1);
  points.forEach(({ p, tone }, i) => {
    pen.fillStyle = colour(tone === "idle" ? "dim" : tone);
    pen.beginPath();
    pen.arc(left + 4 + (i / Math.max(points.length - 1, 30)) * (width - left - 8), y(p), 3, 0, 7);
    pen.fill();
  });
}
