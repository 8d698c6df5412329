import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { test } from "node:test";
import * as v1 from "@agentclientprotocol/sdk";
import * as v2 from "@agentclientprotocol/sdk/experimental/v2";
import { call } from "../support/model.js";
import { World } from "../support/world.js";

const everything = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-everything/dist/index.js");

const servers = {
  stdio: async (_, sdk) => ({ ...(sdk === v2 && { type: "stdio" }), command: process.execPath, args: [everything, "stdio"], env: [] }),
  http: async (t) => {
    const child = fork(new URL("../support/everything-http.js", import.meta.url), { stdio: ["ignore", "ignore", "ignore", "ipc"], env: {} });
    t.after(() => child.kill());
    const [port] = await once(child, "message");
    return { type: "http", url: `http://127.0.0.1:${port}/mcp`, headers: [] };
  },
};

for (const [transport, describe] of Object.entries(servers)) {
  for (const sdk of [v1, v2]) {
    test(`v${sdk.PROTOCOL_VERSION}: the model uses the reference MCP server's tools over ${transport}`, async (t) => {
      const world = await World.create(t,
        call("everything__get-sum", { a: 40, b: 2 }),
        call("everything__get-tiny-image", {}),
        call("everything__get-sum", { a: "forty" }));
      const editor = await world.launch(sdk);
      const session = await editor.newSession(world.cwd, [{ name: "everything", ...(await describe(t, sdk)) }]);

      assert.equal((await editor.prompt(session, "Add.")).stopReason, "end_turn");

      const [first, afterSum, afterImage] = world.model.requests;
      assert.ok(first.tools.some((tool) => tool.function.name === "everything__echo"));
      assert.deepEqual(editor.toolCalls().map(({ status }) => status), ["completed", "completed", "failed"]);
      assert.match(JSON.stringify(afterSum.messages.at(-1)), /is 42/);
      assert.match(JSON.stringify(afterImage.messages), /data:image\/png;base64,/);
      assert.equal(await editor.hangUp(), 0);
    });
  }
}

for (const sdk of [v1, v2]) {
  test(`v${sdk.PROTOCOL_VERSION}: the reference MCP server's instructions, prompts, resources and questions are used`, async (t) => {
    const world = await World.create(t,
      call("everything__mcp_resources", {}),
      call("everything__mcp_resources", { uri: "demo://resource/dynamic/text/7" }),
      call("everything__trigger-elicitation-request", {}));
    const editor = await world.launch(sdk, {
      capabilities: { elicitation: { form: {} } },
      handlers: { "elicitation/create": () => ({ action: "accept", content: { name: "Ada" } }) },
    });
    const session = await editor.newSession(world.cwd, [{ name: "everything", ...(await servers.stdio(t, sdk)) }]);
    await editor.until("the server's prompts", () => JSON.stringify(editor.ofKind("available_commands_update")).includes("everything:args-prompt"));

    await editor.prompt(session, '/everything:args-prompt "New York" state=NY');
    await editor.prompt(session, "/everything:resource-prompt Text 3");

    const [first, listed, read, asked, second] = world.model.requests.map(({ messages }) => JSON.stringify(messages.at(-1)) + JSON.stringify(messages.at(-2)));
    assert.match(first, /weather in New York, NY/);
    assert.match(first, /says this of its own use:.*Everything Server/);
    assert.match(listed, /Template demo:\/\/resource\/dynamic\/text\/\{resourceId\}.*architecture\.md/);
    assert.match(read, /Resource 7: This is a plaintext resource/);
    assert.match(asked, /Name: Ada/);
    assert.match(second, /Resource 3: This is a plaintext resource/);
  });
}

test("progress extends a call's timeout, and silence ends it", async (t) => {
  const world = await World.create(t,
    call("everything__trigger-long-running-operation", { duration: 4, steps: 20 }),
    call("everything__trigger-long-running-operation", { duration: 60, steps: 1 }));
  world.configure(`[mcp_servers.everything]\ncommand = '${process.execPath}'\nargs = ['${everything}', 'stdio']\ntimeout = '3s'`);
  const editor = await world.launch(v1);
  const session = await editor.newSession(world.cwd);
  await editor.until("the server", () => JSON.stringify(editor.ofKind("available_commands_update")).includes("everything:"));

  await editor.prompt(session, "Work.");

  assert.deepEqual(editor.toolCalls().map(({ status }) => status), ["completed", "failed"]);
  assert.match(JSON.stringify(world.model.requests.at(-1).messages.at(-1)), /no answer and no progress for 3s/);
});
