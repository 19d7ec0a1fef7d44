// A conversation beside its trace.

import { call, stream } from "../api.js";
import { address, count, fill, h } from "../dom.js";
import { isEmpty } from "../json.js";
import { button, form, select, submitButton, textArea } from "../parts/controls.js";
import { jsonBlock, labelled } from "../parts/data.js";
import { icon } from "../parts/icons.js";
import { attempt, badge, emptyState, notice, stateBadge } from "../parts/notices.js";
import { givenParameters, parameterEditor } from "../parts/parameters.js";
import { pendingCall } from "../parts/pending-call.js";
import { turnTrace } from "../parts/trace.js";
import { createTranscript } from "../parts/transcript.js";
import { on, partsOf, state } from "../state.js";

export function simulatorView() {
  const settings = { language: state.agent.languages[0], startIn: "" };
  let talk;

  const hint = "Each step that the agent takes shows in the trace. To send an event, type /event and its name.";
  const transcript = createTranscript(emptyState("chat", "Try the agent", hint));
  const message = textArea("", () => {}, { placeholder: "Type a message", ariaLabel: "Message", onkeydown });
  const sendButton = submitButton("Send");
  const [choices, stack, turns, held, saving] = [h(".row"), h(".row.wrap"), h(".turns"), h("div"), h(".stack.tight")];
  const parameterCount = h("span.count");

  function restart() {
    talk = { id: crypto.randomUUID(), turns: 0, sent: {}, isNew: true, busy: false, pending: null };
    transcript.clear();
    fill(turns, emptyState("model", "No turns yet", "Model calls, tool calls and handovers appear here."));
    showSession({ stack: [], parameters: {} }, []);
    setBusy(false);
  }

  function setBusy(busy) {
    talk.busy = busy;
    sendButton.disabled = busy || Boolean(talk.pending);
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    sendMessage();
  }

  async function sendMessage() {
    const text = message.value.trim();
    if (!text || sendButton.disabled) return;
    message.value = "";
    const [, event] = text.match(/^\/event\s+(.+)/) ?? [];
    if (event) transcript.addNote(`Event: ${event}`);
    else transcript.addUser(text);
    await takeTurn(event ? { event: { event } } : { text: { text } }, text);
  }

  async function answer(toolCallResult, line) {
    if (talk.busy) return;
    talk.pending.hidden = true;
    transcript.addNote(line);
    await takeTurn({ toolCallResult }, line);
  }

  /** Only changes are sent, so that what the agent has since set stays. Null removes a parameter. */
  function changedParameters(given) {
    const names = Object.keys({ ...talk.sent, ...given });
    const changed = names.filter((name) => JSON.stringify(given[name]) !== JSON.stringify(talk.sent[name]));
    return Object.fromEntries(changed.map((name) => [name, given[name] ?? null]));
  }

  async function takeTurn(input, heard) {
    const [own, given, draft] = [talk, givenParameters(), transcript.addDraft()];
    const params = { parameters: changedParameters(given), currentPlaybook: own.isNew ? settings.startIn : "" };
    const request = { conversation: own.id, query_input: { ...input, languageCode: settings.language }, params };
    setBusy(true);
    try {
      for await (const event of stream("turn", request)) {
        if (own !== talk) return;
        if (event.result) showResult(event, heard, given);
        else draft.write(event.text);
      }
    } catch (error) {
      if (own !== talk) return;
      transcript.add(Object.assign(notice("error", error.message), { dir: "ltr" }));
      if (talk.pending) transcript.add(Object.assign(talk.pending, { hidden: false }));
    } finally {
      draft.remove();
    }
    setBusy(false);
    (talk.pending?.querySelector("textarea") ?? talk.pending ?? message).focus();
  }

  function showResult({ result, invocations }, heard, given) {
    talk.pending?.remove();
    transcript.addReplies(result.messages);
    talk.pending = result.client_call && transcript.add(pendingCall(result.client_call, answer));
    talk.isNew = Boolean(result.end_state);
    talk.sent = talk.isNew ? {} : given;
    if (talk.isNew) transcript.addNote(`The session ended (${result.end_state}). The next message starts a new one.`);
    if (!talk.turns++) fill(turns);
    turns.append(turnTrace(talk.turns, heard, result));
    turns.scrollTop = turns.scrollHeight;
    showSession(result, invocations);
  }

  function showSession(result, invocations) {
    const places = result.stack.map((place, at) => [at > 0 && icon("right"), badge(place.name, place.kind)]);
    fill(stack, places.length ? places : h("span.muted", "Empty"));
    fill(held, !isEmpty(result.parameters) && labelled("Session", jsonBlock(result.parameters)));
    parameterCount.textContent = Object.keys(result.parameters).length || "";
    const outlet = h("div");
    fill(
      saving,
      invocations.map((run, position) => invocationRow(run, position, outlet)),
      outlet,
    );
    if (!invocations.length)
      fill(saving, h("p.muted", "Each run of a playbook is listed here, to save as an example."));
  }

  function invocationRow(run, position, outlet) {
    const open = button("Open as example", "example", () =>
      attempt(open, outlet, async () => {
        state.handedOver = (await call("invocation", { conversation: talk.id, position })).draft;
        location.hash = address("examples", run.playbook, "new");
      }),
    );
    const label = h(
      ".row.grow",
      h("bdi", run.playbook),
      stateBadge(run.state),
      h("span.muted", count(run.actions, "action")),
    );
    return h(".row.invocation", label, open);
  }

  function drawChoices() {
    const { languages } = state.agent;
    const starts = [["", "Default start"], ...partsOf("playbook").map(({ name }) => [name, `Start in ${name}`])];
    const chooseStart = (name) => {
      settings.startIn = name;
      restart();
    };
    fill(
      choices,
      languages.length > 1 &&
        select(languages, settings.language, (code) => (settings.language = code), { ariaLabel: "Language" }),
      starts.length > 2 && select(starts, settings.startIn, chooseStart, { ariaLabel: "Where to start" }),
    );
  }

  const startAgain = () => {
    restart();
    message.focus();
  };
  const conversation = h(
    "section.conversation",
    h("header.bar", h("h1", "Simulator"), choices, button("Restart", "restart", startAgain)),
    transcript.element,
    form(".composer", sendMessage, message, sendButton),
  );
  const inspector = h(
    "section.inspector",
    { ariaLabel: "Trace" },
    h(
      "header.bar",
      h("h2", "Trace"),
      h(".row", { role: "group", ariaLabel: "Stack" }, h("span.caption", "Stack"), stack),
    ),
    turns,
    h("details.drawer", h("summary", "Session parameters", parameterCount), h(".stack.tight", parameterEditor(), held)),
    h("details.drawer", h("summary", "Save as an example"), saving),
  );
  on("agent", drawChoices);
  drawChoices();
  restart();
  return { element: h(".view.simulator", conversation, inspector) };
}
