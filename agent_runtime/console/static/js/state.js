// What the views share.

import { call } from "./api.js";

const POLL_MS = 1000;
const events = new EventTarget();

export const state = {
  agent: null,
  connected: true,
  /** The session parameters that the author has set. They are never stored in the browser. */
  parameters: new Map(),
  /** An example on its way from the simulator to the editor. */
  handedOver: null,
};

/** `topic` is "agent", "connection" or "parameters". */
export function on(topic, listener) {
  events.addEventListener(topic, listener);
}

export function announce(topic) {
  events.dispatchEvent(new Event(topic));
}

export function partsOf(kind) {
  return state.agent.parts.filter((part) => part.kind === kind);
}

export async function refreshAgent() {
  // A server that has restarted counts its revisions afresh.
  const known = state.connected ? (state.agent?.revision ?? 0) : 0;
  const agent = await call("agent", { known_revision: known }).catch(() => null);
  if (state.connected !== Boolean(agent)) {
    state.connected = Boolean(agent);
    announce("connection");
  }
  if (agent?.revision) {
    state.agent = agent;
    announce("agent");
  }
}

export async function followAgent() {
  if (!document.hidden) await refreshAgent();
  setTimeout(followAgent, POLL_MS);
}
