// The server's methods (console/methods.py).

import { parseJson } from "./json.js";

export async function call(method, given = {}) {
  return checked(await (await post(method, given)).text());
}

/** Yields each line of a streamed answer. */
export async function* stream(method, given, signal) {
  const reader = (await post(method, given, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) yield checked(line);
  }
  if (rest) yield checked(rest);
}

async function post(method, given, signal) {
  const headers = { "content-type": "application/json" };
  try {
    return await fetch(`/console/api/${method}`, { method: "POST", headers, body: JSON.stringify(given), signal });
  } catch (error) {
    throw signal?.aborted ? error : new Error("The server does not answer. Is `agent-runtime serve` still running?");
  }
}

function checked(text) {
  const answer = parseJson(text);
  if (answer.error) throw Object.assign(new Error(answer.error.message), { status: answer.error.status });
  return answer;
}
