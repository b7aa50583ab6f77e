// Polls the guard, and shows how it stands.
import { forgetCommands, next, releaseCommands, showCommands, showIncidents } from "./commands.js";
import { forgetDecisions, keepLastEpochs, lastDecision, releaseDecisions, showDecisions } from "./decisions.js";
import { byId, element, percent, prose, say, tableRow, words, write } from "./dom.js";
import { drawTraces } from "./drawing.js";

const POLL_MS = 200, GIVE_UP_MS = 10000, SILENT_TICKS = 6;

let state = null, chosenChannel = "", heardAt = performance.now();
// Silence is counted in ticks at which the page was awake and waiting, so that a slow browser is not blamed on the guard.
let isWaiting = false, unanswered = 0;

function showBanner(headline, tone, detail) {
  const isShadow = state?.status.mode === "shadow";
  byId("banner").className = tone;
  byId("mode").hidden = !isShadow || headline === "Shadow mode";
  say("headline", headline);
  say("detail", detail);
  const isAlarm = state?.status.alarm.raised && !state.ended;
  document.title = `${isAlarm ? "⚠ ALARM" : headline}${isShadow ? " (shadow)" : ""} · StreamGuard`;
}

function showStory(story) {
  byId("story").hidden = !story;
  if (!story) return;
  byId("story").className = story.is_attack ? "bad" : "idle";
  say("story-line", story.line);
  if (byId("ending").children.length !== story.ending.length) {
    byId("ending").replaceChildren(...story.ending.map((cells) => tableRow("", ...cells)));
  }
}

function showStatus() {
  const { status, banner, check } = state;
  showBanner(banner.headline, banner.tone, banner.detail);
  say("identity", `guard ${status.guard} · ${state.name} · ${status.mode}${state.synthetic ? " · fitted on synthetic EEG" : ""}`);
  const problemRow = (one) => element("li", one.tone, element("strong", "", one.headline), ...prose(one.detail));
  byId("problems").replaceChildren(...state.problems.map(problemRow));
  say("alarm", status.alarm.raised ? "raised" : percent(status.alarm.level), status.alarm.raised ? "bad" : "");
  byId("alarm-level").style.width = percent(status.alarm.level);
  say("promise", state.promise);
  byId("checked").hidden = state.is_secret;
  say("check", check ? words(check.verdict) : "none", { go: "good", no_go: "bad", expired: "bad", void: "bad" }[check?.verdict] ?? "warn");
  say("check-summary", check?.summary ?? "run `streamguard verify`");
  say("skipped", Object.entries(state.skipped).map(([name, why]) => `${name} is skipped: ${why}.`).join(" "));
}

function showSignal() {
  const list = byId("quality"), count = state.traces?.length, all = state.channels.length;
  drawTraces("traces", state.channels, state, "No signal.");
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

function show(news) {
  if (news.status.run !== state?.status.run) {
    forgetCommands();
    forgetDecisions();
  }
  state = news.ended && state ? { ...news, traces: state.traces, rms: state.rms, first: state.first } : news;
  document.body.classList.remove("silent");
  showDecisions(state);
  if (state.final) keepLastEpochs();
  showStatus();
  showStory(state.story);
  showCommands(state);
  showIncidents(state.incidents);
  showSignal();
}

async function poll() {
  const query = new URLSearchParams({ run: state?.status.run ?? "", after: lastDecision()?.seq ?? "", ...next, channel: chosenChannel });
  isWaiting = true;
  const news = await fetch(`state?${query}`, { signal: AbortSignal.timeout(GIVE_UP_MS) }).then((reply) => reply.json()).catch(() => null);
  setTimeout(poll, POLL_MS);
  if (!news) {
    unanswered += 1; // A hidden tab's ticks are rare, so a refusal counts by itself.
    return;
  }
  isWaiting = false;
  unanswered = 0;
  heardAt = performance.now();
  show(news);
}

setInterval(() => {
  if (isWaiting) unanswered += 1;
  if (unanswered < SILENT_TICKS) return;
  releaseCommands();
  releaseDecisions();
  if (state?.ended) return;
  document.body.classList.add("silent");
  const seconds = Math.round((performance.now() - heardAt) / 1000);
  showBanner("The guard is silent", "bad", `Nothing for ${seconds} s. Everything below is old, and no command can be trusted.`);
}, POLL_MS);
poll();
