// A scripted Chat Completions server on loopback.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

let calls = 0;

export const say = (text) => ({ deltas: [{ content: text }], finish: "stop" });

export const think = (thought, text) => ({ deltas: [{ reasoning_content: thought }, { content: text }], finish: "stop" });

export function call(name, input) {
  const toolCall = { index: 0, id: `call_${++calls}`, type: "function", function: { name, arguments: JSON.stringify(input) } };
  return { deltas: [{ tool_calls: [toolCall] }], finish: "tool_calls" };
}

/** Says the text, and never finishes. */
export const stall = (text) => ({ deltas: [{ content: text }] });

export const fail = (status, message) => ({ status, message });

/** Answers each request with the next reply, and then with "ok". */
export async function startModel(t, replies) {
  const script = [...replies];
  const requests = [];
  const server = createServer(async (request, response) => {
    if (request.method === "GET") {
      response.end(JSON.stringify({ data: [{ id: "scripted" }, { id: "other" }] }));
      return;
    }
    try {
      requests.push(await json(request));
    } catch {
      response.destroy(); // the agent gave up while it was sending
      return;
    }
    answer(response, script.shift() ?? say("ok"));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/v1`, requests };
}

function answer(response, { status, message, deltas, finish }) {
  if (status) {
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } }));
    return;
  }
  const send = (choice, usage) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }], usage })}\n\n`);
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const delta of deltas) send({ delta });
  if (finish) {
    send({ delta: {}, finish_reason: finish }, { prompt_tokens: 11, completion_tokens: 5 });
    response.end("data: [DONE]\n\n");
  }
}
