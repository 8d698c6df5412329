// An editor made of the official SDK's client. Its test fails if any message breaks the schema.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { Checker } from "./schema.js";

const patienceMs = 30_000;
const info = { name: "interop", version: "1.0.0" };

export class Editor {
  /** Every session/update, with its sessionId added. */
  updates = [];
  /** The parameters of every permission request. */
  questions = [];
  /** The id of every elicitation that the agent has reported complete. */
  completed = [];
  /** The kind of option to pick. With null, a question stays open until the agent withdraws it. */
  permission = "allow_once";
  checker;
  #changes = new EventEmitter();

  /** The sdk is one of the package's entry points. Handlers answer further requests of the agent, by method. */
  constructor(sdk, stream, handlers = {}) {
    this.version = sdk.PROTOCOL_VERSION;
    this.checker = new Checker(this.version);
    const app = sdk.client({ name: info.name })
      .onNotification("session/update", ({ params }) => this.#record(this.updates, { sessionId: params.sessionId, ...params.update }))
      .onNotification("elicitation/complete", ({ params }) => this.#record(this.completed, params.elicitationId))
      .onRequest("session/request_permission", (context) => this.#answer(context));
    for (const [method, handler] of Object.entries(handlers)) app.onRequest(method, ({ params }) => handler(params));
    this.connection = app.connect(this.#tap(stream));
  }

  /** Shows the checker each message as it is on the wire, before the SDK drops what it can't read. */
  #tap({ readable, writable }) {
    const checking = (sender) => new TransformStream({
      transform: (message, controller) => {
        this.checker.check(sender, message);
        controller.enqueue(message);
      },
    });
    const outgoing = checking("client");
    outgoing.readable.pipeTo(writable).catch((error) => this.connection.close(error));
    return { readable: readable.pipeThrough(checking("agent")), writable: outgoing.writable };
  }

  #record(list, entry) {
    list.push(entry);
    this.#changes.emit("change");
  }

  async #answer({ params, signal }) {
    this.#record(this.questions, params);
    if (this.permission === null) {
      if (!signal.aborted) await once(signal, "abort");
      return { outcome: { outcome: "cancelled" } };
    }
    return { outcome: { outcome: "selected", optionId: params.options.find(({ kind }) => kind === this.permission).optionId } };
  }

  request(method, params) {
    return this.connection.agent.request(method, params);
  }

  async initialize(capabilities = {}) {
    const own = this.version === 1 ? { clientInfo: info, clientCapabilities: capabilities } : { info, capabilities };
    this.agent = await this.request("initialize", { protocolVersion: this.version, ...own });
    assert.equal(this.agent.protocolVersion, this.version);
  }

  async newSession(cwd, mcpServers = []) {
    return (await this.request("session/new", { cwd, mcpServers })).sessionId;
  }

  /** Runs a turn of text or content blocks. It gives the response on version 1, and the idle state on version 2. */
  async prompt(sessionId, content) {
    const from = this.updates.length;
    const prompt = typeof content === "string" ? [{ type: "text", text: content }] : content;
    const response = await this.request("session/prompt", { sessionId, prompt });
    if (this.version === 1) return response;
    return this.until("the turn's idle state", () =>
      this.updates.slice(from).find((update) => update.sessionId === sessionId && update.state === "idle" && update.stopReason));
  }

  cancel(sessionId) {
    return this.connection.agent.notify("session/cancel", { sessionId });
  }

  /** Waits until find gives something, asking again after each update or question. */
  async until(what, find) {
    const signal = AbortSignal.any([this.connection.signal, AbortSignal.timeout(patienceMs)]);
    let found;
    while (!(found = find())) {
      await once(this.#changes, "change", { signal }).catch(() => assert.fail(`waiting for ${what}: ${signal.reason}`));
    }
    return found;
  }

  ofKind(...kinds) {
    return this.updates.filter((update) => kinds.includes(update.sessionUpdate));
  }

  /** Joins the text of "agent_message", "agent_thought" or "user_message", whole or in chunks. */
  text(kind = "agent_message") {
    return this.ofKind(kind, `${kind}_chunk`).flatMap((update) => update.content ?? []).map((block) => block.text ?? "").join("");
  }

  /** The latest state of each tool call. */
  toolCalls() {
    const calls = new Map();
    for (const update of this.ofKind("tool_call", "tool_call_update")) {
      calls.set(update.toolCallId, { ...calls.get(update.toolCallId), ...update });
    }
    return [...calls.values()];
  }
}
