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
