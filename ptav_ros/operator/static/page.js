// The page's words and buttons. All that comes from the robot is set as text, never as markup.

import { Connection, now } from "./connection.js";
import { manageSavedTargets } from "./saved.js";
import { Stage } from "./stage.js";

const STALE = 0.75; // seconds
const SETTLE = 0.5; // seconds before Yes and No work, since they may appear under a finger that meant something else
const ANSWER_LASTS = { done: 2500, refusal: 8000 }; // milliseconds
const STATES = {
  IDLE: ["No target", "Tap an object, or drag a box around it."],
  TRACKING: ["Tracking", "Tap or drag to pick another."],
  UNCERTAIN: ["Not sure", "The box is only a guess."],
  LOST: ["Lost", "Searching. If you see the target, pick it."],
  bare: ["No tracker", "The tracker is not answering these pictures."],
  stale: ["No live picture", "Do not go by what is shown."],
  waiting: ["No picture", "Waiting for the camera."],
  down: ["No connection", "Trying again."],
  expired: ["Link expired", "Open the one that the robot printed last."],
};
const UNKNOWN = { camera: "not known", verifier: "not known", warnings: [] };

const element = (id) => document.getElementById(id);
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?…]$/.test(text) ? "" : ".");

let status = null;
let portrayed = 0; // the id of the target whose portrait is shown
let askingSince = Infinity;
let lastAsked = 0;
let answerTimer = 0;

const stage = new Stage(element("picture"), (kind, values) =>
  ask(kind, values, kind === "point" ? "Outlining what you tapped…" : "Setting the target…", "Target set."),
);
const connection = new Connection(
  (picture) => {
    stage.show(picture);
    stage.drawCandidate(element("candidate"));
    renderPicture();
  },
  (newest) => {
    status = newest;
    renderFollowing();
  },
);

// Commands

function answer(text, kind) {
  clearTimeout(answerTimer);
  Object.assign(element("answer"), { textContent: text, className: kind, hidden: false });
  if (kind in ANSWER_LASTS) answerTimer = setTimeout(() => (element("answer").hidden = true), ANSWER_LASTS[kind]);
}

// Says at once that the command was heard, and then how it went. `done` is a text, or makes one from the reply.
async function ask(action, values, underWay, done) {
  const number = ++lastAsked;
  answer(underWay, "");
  const reply = await connection.command(action, values);
  if (number === lastAsked || (reply.refusal && action === "stop")) {
    if (reply.refusal) answer(sentence(reply.refusal), "refusal");
    else answer(typeof done === "function" ? done(reply) : done, "done");
  }
  return !reply.refusal;
}

// Only a refusal is shown, so that a list that could not be had is not taken for an empty one.
async function listTargets() {
  const { names, refusal } = await connection.command("list");
  if (refusal) answer(sentence(`the saved targets cannot be listed: ${refusal}`), "refusal");
  return names;
}

const seen = () => ({ seen: stage.picture?.arrived ?? 0 });
const stop = () => ask("stop", {}, "Stopping…", "Stopped.");

element("confirm").onclick = () => ask("confirm", seen(), "Confirming…", "Confirmed.");
element("refuse").onclick = () => ask("refuse", seen(), "Refusing…", "Looking elsewhere.");
element("alarm").onclick = () => element("warnings").scrollIntoView({ block: "nearest" });
element("clear").onclick = () => ask("clear", {}, "Clearing…", "Target cleared.");
element("record").onclick = () => ask("record", {}, "Saving…", (reply) => `Saving ${reply.message.split("/").pop()}`);
element("follow").onclick = () => ask("follow", seen(), "Starting…", "Following while this page stays open.");
// A finger that slides makes no click, so Stop acts on the touch. A click with no pointer comes from a key.
element("stop").onpointerdown = stop;
element("stop").onclick = (event) => event.detail === 0 && stop();
manageSavedTargets(ask, listTargets);

const KEYS = { y: "confirm", n: "refuse", c: "clear" };
const isStopKey = ({ key, target }) =>
  !element("drive").hidden && (key === "Escape" || (key === " " && target !== element("name")));

document.onkeydown = (event) => {
  if (isStopKey(event)) {
    event.preventDefault(); // Space would press whichever button has the focus, such as Follow.
    if (!event.repeat) stop();
  } else if (event.key in KEYS && event.target !== element("name") && !(event.ctrlKey || event.metaKey || event.altKey)) {
    element(KEYS[event.key]).click();
  }
};
document.onkeyup = (event) => isStopKey(event) && event.preventDefault();

// Rendering

function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

const age = () => (stage.newest ? now() - stage.newest.taken : Infinity);

// One of STATES. Only a fresh picture can speak for the tracker.
function currentState() {
  if (connection.expired) return "expired";
  if (!connection.up) return "down";
  if (!stage.newest) return "waiting";
  if (age() > STALE) return "stale";
  return stage.newest.target?.state ?? "bare";
}

function renderPicture() {
  const state = currentState();
  const target = stage.newest?.target;
  element("banner").dataset.state = state;
  setText("state", STATES[state][0]);
  setText("advice", STATES[state][1]);

  const isStale = stage.newest !== null && age() > STALE;
  element("stage").classList.toggle("stale", isStale);
  element("stale").hidden = !isStale && !(state === "waiting" && status);
  if (isStale) setText("stale", `This picture is ${age().toFixed(0)} s old`);
  else if (status) setText("stale", `No images on ${status.topic}`);

  const isAsking = state === "UNCERTAIN";
  element("target").classList.toggle("asking", isAsking);
  element("question").hidden = !isAsking;
  askingSince = isAsking ? Math.min(askingSince, now()) : Infinity;
  for (const id of ["confirm", "refuse"]) element(id).disabled = now() - askingSince < SETTLE;
  element("clear").disabled = !connection.up || target?.state === "IDLE";
  const verdicts = {
    IDLE: "Nothing is picked yet",
    TRACKING: `Confidence ${target?.confidence.toFixed(2)}`,
    UNCERTAIN: "Is this the target?",
    LOST: "Not in sight",
  };
  setText("verdict", verdicts[state] ?? "");
  if (target && target.id !== portrayed) renderPortrait(target.id);
}

function renderPortrait(id) {
  const portrait = element("portrait");
  portrayed = id;
  portrait.hidden = true;
  portrait.onload = () => (portrait.hidden = portrayed === 0);
  portrait.onerror = () => setTimeout(() => portrayed === id && renderPortrait(id), 1000);
  if (id) portrait.src = `portrait?target=${id}`;
}

function renderHealth() {
  const { camera, verifier, warnings, following, can_record } = connection.up && status ? status : UNKNOWN;
  setText("camera", camera);
  setText("verifier", verifier);
  setText("age", stage.newest ? `${10 * Math.round(100 * age())} ms old` : "none yet");
  setText("lacks", following?.lacks ?? "");
  for (const id of ["lacks", "lacks-term"]) element(id).hidden = !following?.lacks;
  element("record").hidden = !status?.can_record;
  element("record").disabled = !can_record;
  element("alarm").hidden = !warnings.length;
  setText("alarm", warnings.length === 1 ? "1 warning" : `${warnings.length} warnings`);
  if (element("warnings").textContent === warnings.join("")) return;
  const items = warnings.map((text) => Object.assign(document.createElement("li"), { textContent: text }));
  element("warnings").replaceChildren(...items);
}

function renderFollowing() {
  const following = status?.following;
  element("drive").hidden = !following;
  if (!following) return;
  const isUp = connection.up;
  const cutOff = following.yours
    ? "No connection, so the robot stops by itself."
    : "No connection: Stop cannot reach the robot.";
  setText("reason", isUp ? sentence(following.reason) : cutOff);
  setText("distance", isUp && following.distance ? `${following.distance.toFixed(1)} m` : "");
  element("follow").disabled = !following.can_start || currentState() !== "TRACKING";
}

setInterval(() => {
  renderPicture();
  renderHealth();
  renderFollowing();
}, 100);
