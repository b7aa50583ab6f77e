// The commands and the incidents of the whole run.
import { Feed, byId, clock, element, percent, prose, say } from "./dom.js";

const MOST_COMMANDS = 100000, MOST_TEXT = 2000;

const commandRow = (command) => element("li", command.undelivered ? "bad" : "",
  element("time", "", clock(command.issued_at)), element("strong", "", command.label),
  element("span", "", command.undelivered ? "not delivered: the broker did not pass it on" : command.how));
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

export function showCommands(state) {
  const delivered = state.commands.filter((command) => !command.undelivered);
  lastCommand = delivered.at(-1) ?? lastCommand;
  if (state.commands.length) next.command = state.commands.at(-1).number + 1;
  labels = labels.concat(delivered.map((command) => command.label)).slice(-MOST_TEXT);
  feed.add(state.commands);

  const given = state.status.mode === "shadow" ? "Commands that it would have given" : "Commands given";
  say("commands-title", `${given}: ${state.n_given}${state.n_undelivered ? `; not delivered: ${state.n_undelivered}` : ""}`);
  say("text-title", state.spells ? "Text so far" : "Last command");
  const text = labels.join(state.separator);
  say("text", !lastCommand ? "none yet" : state.spells ? text : lastCommand.label, lastCommand ? "" : "idle");
  say("text-at", lastCommand ? `${state.spells ? "the last " : ""}at ${clock(lastCommand.issued_at)}` : "");

  const { leading } = state;
  byId("building").hidden = !state.has_rule;
  say("leading", leading ? `${leading.label} ${percent(leading.nearness)}` : "nothing");
  byId("nearness").style.width = percent(leading?.nearness ?? 0);
  showAttempts(state.attempts, state.attempts_name, state.n_undelivered);
}

function showAttempts({ all, given }, name, undelivered) {
  byId("counted").hidden = all === 0;
  say("attempts-title", `Of ${all} ${name}`);
  say("attempts", `${given} gave a command`, 2 * given < all ? "warn" : "");
  say("attempts-of", `${all - given} undecided (${percent(1 - given / all)})${undelivered ? `; ${undelivered} commands not delivered` : ""}`);
}

function incidentRow({ number, title, account, start, end }) {
  const span = `${clock(start)} to ${end === null ? "now" : `${clock(end)} (${Math.round(end - start)} s)`}`;
  const row = element("li", end === null ? "bad" : "warn",
    element("time", "", span), element("strong", "", title), element("span", "", ...prose(account)));
  row.id = `incident-${number}`;
  return row;
}

export function showIncidents(incidents) {
  const list = byId("incidents");
  for (const row of incidents.map(incidentRow)) {
    const known = byId(row.id);
    if (!known) list.prepend(row);
    else if (!known.isEqualNode(row)) known.replaceWith(row);
  }
  if (incidents.length) next.incident = incidents.find((one) => one.may_change)?.number ?? incidents.at(-1).number + 1;
  say("incidents-title", `Incidents: ${list.children.length || "none"}`);
}
