import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { test } from "node:test";
import * as v1 from "@agentclientprotocol/sdk";
import * as v2 from "@agentclientprotocol/sdk/experimental/v2";
import { call, say } from "../support/model.js";
import { startOAuthServer } from "../support/oauth-server.js";
import { World } from "../support/world.js";

const whoami = () => [call("guarded__whoami", {}), say("ok")];
const lastResult = (world) => world.model.requests.at(-1).messages.at(-1).content;

/** Runs `acp-agent mcp ACTION guarded`, opens the page that it prints, and gives its output. */
async function mcp(world, action) {
  const { child, exited } = world.spawn(["mcp", action, "guarded"]);
  const lines = [];
  for await (const line of createInterface(child.stdout)) {
    lines.push(line);
    if (line.trim().startsWith("http://127.0.0.1:")) assert.equal((await fetch(line.trim())).status, 200);
  }
  assert.equal((await exited)[0], 0);
  return lines.join("\n");
}

test("a login in the terminal serves an open session, is refreshed, stays secret, and ends with the logout", async (t) => {
  const { url, provider } = await startOAuthServer(t);
  const world = await World.create(t, say("ok"), ...whoami(), ...whoami(),
    call("run_command", { command: "cat ~/.local/share/acp-agent/mcp/*.json" }), say("ok"), ...whoami());
  world.configure(`[mcp_servers.guarded]\nurl = '${url}'`);
  const editor = await world.launch(v1, { flags: ["--mode", "unrestricted"] });
  const session = await editor.newSession(world.cwd);
  await editor.prompt(session, "Hello.");
  assert.match(editor.text(), /needs you to log in.*acp-agent mcp login guarded/);

  assert.match(await mcp(world, "login"), /Logged in to guarded/);
  await editor.prompt(session, "Who am I?");
  assert.equal(lastResult(world), "signed in with [secret]");

  provider.accessTokens.clear();
  await editor.prompt(session, "And now?");
  assert.equal(lastResult(world), "signed in with [secret]");
  assert.deepEqual(provider.grants, ["code", "refresh"]);

  await editor.prompt(session, "Show me the tokens.");
  assert.match(lastResult(world), /"access_token":"\[secret\]","refresh_token":"\[secret\]"/);

  assert.match(await mcp(world, "logout"), /Logged out of guarded/);
  await editor.prompt(session, "And now?");
  assert.match(lastResult(world), /needs the user to log in/);
});

for (const sdk of [v1, v2]) {
  test(`v${sdk.PROTOCOL_VERSION}: the user logs in from an editor that offers URL elicitation`, async (t) => {
    const { url } = await startOAuthServer(t);
    const world = await World.create(t, ...whoami());
    const asked = [];
    const open = async (params) => {
      asked.push(params.elicitationId);
      await fetch(params.url);
      return { action: "accept" };
    };
    const editor = await world.launch(sdk, { capabilities: { elicitation: { url: {} } }, handlers: { "elicitation/create": open } });
    const session = await editor.newSession(world.cwd, [{ name: "guarded", type: "http", url, headers: [] }]);

    await editor.prompt(session, "/mcp-login guarded");
    await editor.prompt(session, "Who am I?");

    assert.equal(asked.length, 1);
    assert.deepEqual(editor.completed, asked);
    assert.equal(lastResult(world), "signed in with [secret]");
  });
}
