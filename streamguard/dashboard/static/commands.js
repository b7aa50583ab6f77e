// The commands and the incidents of the whole run.
import { Feed, byId, clock, element, percent, say } from "./dom.js";

const MOST_COMMANDS = 100000, MOST_TEXT = 2000;

const commandRow = (command) => element("li", "",
  element("time", "", clock(command.issued_at)), element("strong", "", command.label), element("span", "", command.how));
const feed = new Feed("commands", commandRow, MOST_COMMANDS);
let labels = [], lastCommand = null;

// What the page asks for next. An incident that has not ended is asked for again.
export const next = { command: 0, incident: 0 };

export function forgetCommands() {
  feed.clear();
  byId("incidents").replaceChildren();
  labels = [];
  lastCommand = null;
  Object.assign(next, { command: 0, incident: 0 });
}

export const releaseCommands = () => feed.add([]);

export function showCommands(state, lastDecision) {
  lastCommand = state.commands.at(-1) ?? lastCommand;
  next.command = lastCommand ? lastCommand.number + 1 : 0;
  labels = labels.concat(state.commands.map((command) => command.label)).slice(-MOST_TEXT);
  feed.add(state.commands);

  const given = state.status.mode === "shadow" ? "Commands that it would have given" : "Commands given";
  say("commands-title", `${given}: ${state.n_commands}`);
  say("text-title", state.spells ? "Text so far" : "Last command");
  const text = labels.join(state.separator);
  say("text", !lastCommand ? "none yet" : state.spells ? text : lastCommand.label, lastCommand ? "" : "idle");
  say("text-at", lastCommand ? `${state.spells ? "the last " : ""}at ${clock(lastCommand.issued_at)}` : "");

  const leading = lastDecision?.command === null && !state.ended ? lastDecision.leading : null;
  byId("building").hidden = !state.has_rule;
  say("leading", leading ? `${leading.label} ${percent(leading.nearness)}` : "nothing");
  byId("nearness").style.width = percent(leading?.nearness ?? 0);
}

export function showIncidents(incidents) {
  const list = byId("incidents");
  for (const incident of incidents) {
    const isOver = incident.end !== null;
    const span = `${clock(incident.start)} to ${isOver ? clock(incident.end) : "now"}`;
    const row = element("li", isOver ? "warn" : "bad",
      element("time", "", span), element("strong", "", incident.headline), element("span", "", incident.detail));
    row.dataset.number = incident.number;
    const known = list.firstChild?.dataset.number === row.dataset.number ? list.firstChild : null;
    if (!known) list.prepend(row);
    else if (isOver) known.replaceWith(row);
    next.incident = incident.number + (isOver ? 1 : 0);
  }
  say("incidents-title", `Incidents: ${list.children.length || "none"}`);
}
