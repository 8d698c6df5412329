import assert from "node:assert/strict";
import { test } from "node:test";
import { Checker } from "../support/schema.js";

const chunk = { sessionUpdate: "agent_message_chunk", messageId: "m", content: { type: "text", text: "hi" } };

for (const version of [1, 2]) {
  const faultsOf = (update) => {
    const checker = new Checker(version);
    checker.check("agent", { jsonrpc: "2.0", method: "session/update", params: { sessionId: "s", update } });
    return checker.faults.join("\n");
  };

  test(`v${version}: the checker passes free-form values`, () => {
    assert.equal(faultsOf({ ...chunk, _meta: { any: { thing: 1 } } }), "");
    assert.equal(faultsOf({ sessionUpdate: "tool_call_update", toolCallId: "c", rawInput: { any: [{ thing: 1 }] } }), "");
  });

  test(`v${version}: the checker finds wrong types and unknown properties`, () => {
    assert.match(faultsOf({ ...chunk, content: { type: "text", text: 1 } }), /^not a/);
    assert.match(faultsOf({ ...chunk, toolCallId: "c" }), /doesn't know \w+\.update\.toolCallId/);
    assert.match(faultsOf({ sessionUpdate: "tool_call_update", toolCallId: "c", locations: [{ path: "/a", lines: 1 }] }), /locations\[0\]\.lines/);
  });

  test(`v${version}: the checker holds a response to its request`, () => {
    const checker = new Checker(version);
    checker.check("client", { jsonrpc: "2.0", id: 0, method: "session/new", params: { cwd: "/", mcpServers: [] } });
    checker.check("agent", { jsonrpc: "2.0", id: 0, result: {} });
    checker.check("agent", { jsonrpc: "2.0", id: 0, result: {} });
    assert.match(checker.faults[0], /not a NewSessionResponse/);
    assert.match(checker.faults[1], /no open request/);
  });
}
