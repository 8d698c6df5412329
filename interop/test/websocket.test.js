import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import * as v1 from "@agentclientprotocol/sdk";
import * as v2 from "@agentclientprotocol/sdk/experimental/v2";
import { createWebSocketStream } from "@agentclientprotocol/sdk/experimental/ws-client";
import { WebSocket } from "ws";
import { call, say } from "../support/model.js";
import { World } from "../support/world.js";

const token = randomUUID();

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function serve(world) {
  const host = `127.0.0.1:${await freePort()}`;
  const { child } = world.spawn(["serve", "--listen", `ws://${host}/acp`], { ACP_AGENT_TOKEN: token });
  while (!(await fetch(`http://${host}/healthz`).then(({ ok }) => ok, () => false))) {
    assert.equal(child.exitCode ?? child.signalCode, null, "the server ended before it was ready");
    await setTimeout(20);
  }
  return `ws://${host}/acp`;
}

const dial = (url) => createWebSocketStream(url, { WebSocket, headers: { Authorization: `Bearer ${token}` } });

for (const sdk of [v1, v2]) {
  test(`v${sdk.PROTOCOL_VERSION}: a turn with a permission question runs over WebSocket`, async (t) => {
    const world = await World.create(t, call("write_file", { path: "a.txt", content: "x" }), say("Written."));
    const editor = await world.attach(sdk, dial(await serve(world)));

    assert.equal((await editor.prompt(await editor.newSession(world.cwd), "Write.")).stopReason, "end_turn");

    assert.equal(editor.questions.length, 1);
    assert.equal(editor.toolCalls()[0].status, "completed");
    assert.equal(editor.text(), "Written.");
  });
}

test("a session belongs to its connection", async (t) => {
  const world = await World.create(t);
  const url = await serve(world);
  const [owner, other] = [await world.attach(v1, dial(url)), await world.attach(v1, dial(url))];
  const session = await owner.newSession(world.cwd);

  await assert.rejects(other.prompt(session, "Mine?"), { code: -32002 });
  other.connection.close();

  assert.equal((await owner.prompt(session, "Mine.")).stopReason, "end_turn");
});

test("a wrong token is refused", async (t) => {
  const url = await serve(await World.create(t));

  const socket = new WebSocket(url, { headers: { Authorization: `Bearer ${randomUUID()}` } });

  await assert.rejects(once(socket, "open"), /401/);
});
