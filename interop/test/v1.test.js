import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as v1 from "@agentclientprotocol/sdk";
import * as v1Unstable from "@agentclientprotocol/sdk/unstable";
import { call, fail, say, stall, think } from "../support/model.js";
import { World } from "../support/world.js";

const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

test("a prompt of every content type gets a streamed answer", async (t) => {
  const world = await World.create(t, think("Looking.", "A red dot."));
  const editor = await world.launch(v1);

  const { stopReason } = await editor.prompt(await editor.newSession(world.cwd), [
    { type: "text", text: "What is this?" },
    { type: "image", mimeType: "image/png", data: pixel },
    { type: "resource_link", name: "linked.txt", uri: "file:///linked.txt" },
    { type: "resource", resource: { uri: "file:///notes.txt", text: "embedded notes" } },
  ]);

  assert.equal(stopReason, "end_turn");
  assert.equal(editor.text("agent_thought"), "Looking.");
  assert.equal(editor.text(), "A red dot.");
  const sent = JSON.stringify(world.model.requests[0].messages);
  for (const part of ["What is this?", pixel, "linked.txt", "embedded notes"]) assert.ok(sent.includes(part), part);
  assert.equal(await editor.hangUp(), 0);
});

test("tools read, edit and run, and the last two ask first", async (t) => {
  const world = await World.create(t,
    call("read_file", { path: "a.txt" }),
    call("edit_file", { path: "a.txt", old_text: "old", new_text: "new" }),
    call("run_command", { command: "cat a.txt | tee b.txt" }),
    call("no_such_tool", {}));
  writeFileSync(join(world.cwd, "a.txt"), "old text\n");
  const editor = await world.launch(v1);

  assert.equal((await editor.prompt(await editor.newSession(world.cwd), "Go.")).stopReason, "end_turn");

  const [read, edit, run, unknown] = editor.toolCalls();
  assert.deepEqual([read, edit, run].map(({ kind, status }) => `${kind} ${status}`), ["read completed", "edit completed", "execute completed"]);
  assert.equal(unknown.status, "failed");
  assert.equal(edit.content.find(({ type }) => type === "diff").path, join(world.cwd, "a.txt"));
  assert.deepEqual(editor.questions.map(({ toolCall }) => toolCall.toolCallId), [edit.toolCallId, run.toolCallId]);
  assert.equal(readFileSync(join(world.cwd, "b.txt"), "utf8"), "new text\n");
});

test("a rejected edit changes nothing", async (t) => {
  const world = await World.create(t, call("write_file", { path: "a.txt", content: "x" }));
  const editor = await world.launch(v1);
  editor.permission = "reject_once";

  await editor.prompt(await editor.newSession(world.cwd), "Write.");

  assert.equal(editor.toolCalls()[0].status, "failed");
  assert.ok(!existsSync(join(world.cwd, "a.txt")));
});

test("files go through an editor that offers its buffers", async (t) => {
  const world = await World.create(t, call("read_file", { path: "a.txt" }), call("edit_file", { path: "a.txt", old_text: "unsaved", new_text: "edited" }));
  writeFileSync(join(world.cwd, "a.txt"), "saved\n");
  let buffer = "unsaved\n";
  const editor = await world.launch(v1, {
    capabilities: { fs: { readTextFile: true, writeTextFile: true } },
    handlers: {
      "fs/read_text_file": () => ({ content: buffer }),
      "fs/write_text_file": ({ path, content }) => {
        writeFileSync(path, (buffer = content));
        return {};
      },
    },
  });

  await editor.prompt(await editor.newSession(world.cwd), "Edit.");

  assert.equal(buffer, "edited\n");
});

test("plans, subagents, forms and compaction reach an editor that offers everything", async (t) => {
  const world = await World.create(t,
    call("plan", { steps: [{ text: "Look", status: "in_progress" }] }),
    call("delegate", { task: "Look around." }), say("Nothing here."),
    call("ask_user", { question: "Go on?" }));
  const editor = await world.launch(v1, {
    capabilities: {
      plan: {}, subagents: {}, elicitation: { form: {} }, auth: { terminal: true },
      session: { notices: {}, compaction: {}, configOptions: { boolean: {} } },
      _meta: { terminal_output: true },
    },
    handlers: {
      "elicitation/create": ({ requestedSchema }) => ({ action: "accept", content: { [Object.keys(requestedSchema.properties)[0]]: "By all means." } }),
    },
  });
  const session = await editor.newSession(world.cwd);

  await editor.prompt(session, "Go.");
  assert.match(JSON.stringify(world.model.requests.at(-1).messages), /By all means/);
  await editor.prompt(session, "/compact");

  for (const kinds of [["plan", "plan_update"], ["subagent_update"], ["compaction_update"], ["available_commands_update"]]) {
    assert.notDeepEqual(editor.ofKind(...kinds), [], `no ${kinds.join(" or ")}`);
  }
});

test("cancel ends a stalled turn, and the session goes on", async (t) => {
  const world = await World.create(t, stall("Well"));
  const editor = await world.launch(v1);
  const session = await editor.newSession(world.cwd);

  const turn = editor.prompt(session, "Think.");
  await editor.until("the first text", () => editor.text());
  await editor.cancel(session);

  assert.equal((await turn).stopReason, "cancelled");
  assert.equal((await editor.prompt(session, "Again.")).stopReason, "end_turn");
});

test("failures are JSON-RPC errors with the protocol's codes", async (t) => {
  const world = await World.create(t, fail(400, "no such model"), fail(401, "bad key"));
  const editor = await world.launch(v1);
  const session = await editor.newSession(world.cwd);

  await assert.rejects(editor.prompt(session, "One."), { code: -32603, message: /no such model/ });
  await assert.rejects(editor.prompt(session, "Two."), { code: -32000 });
  await editor.request("session/close", { sessionId: session });
  await assert.rejects(editor.prompt(session, "Three."), { code: -32002 });
  await assert.rejects(editor.request("_unknown", {}), { code: -32601 });
});

test("the mode is both a config option and a mode, and takes effect", async (t) => {
  const world = await World.create(t, call("write_file", { path: "a.txt", content: "x" }));
  const editor = await world.launch(v1);
  const mode = ({ configOptions }) => configOptions.find(({ category }) => category === "mode");
  const opened = await editor.request("session/new", { cwd: world.cwd, mcpServers: [] });
  const { sessionId } = opened;
  assert.deepEqual([mode(opened).currentValue, opened.modes.currentModeId], ["ask", "ask"]);

  const changed = await editor.request("session/set_config_option", { sessionId, configId: mode(opened).id, value: "accept-edits" });
  assert.equal(mode(changed).currentValue, "accept-edits");
  await editor.prompt(sessionId, "Write.");
  assert.deepEqual(editor.questions, []);
  assert.ok(existsSync(join(world.cwd, "a.txt")));

  await editor.request("session/set_mode", { sessionId, modeId: "plan" });
  await editor.until("the option to follow the mode", () => editor.ofKind("config_option_update").some((update) => mode(update).currentValue === "plan"));
  await assert.rejects(editor.request("session/set_config_option", { sessionId, configId: mode(opened).id, value: "bogus" }), { code: -32602 });
});

test("a retained session is listed, loaded, forked and deleted by the next process", async (t) => {
  const world = await World.create(t, call("glob", { pattern: "*" }), say("Noted."));
  const options = { flags: ["--retain-history"] };
  const first = await world.launch(v1, options);
  const sessionId = await first.newSession(world.cwd);
  await first.prompt(sessionId, "Remember teal.");
  await first.hangUp();

  const editor = await world.launch(v1Unstable, options);
  const listed = async () => (await editor.request("session/list", { cwd: world.cwd })).sessions.map((session) => session.sessionId);
  assert.deepEqual(await listed(), [sessionId]);

  await editor.request("session/load", { sessionId, cwd: world.cwd, mcpServers: [] });
  assert.deepEqual([editor.text("user_message"), editor.text()], ["Remember teal.", "Noted."]);
  assert.equal(editor.toolCalls()[0].status, "completed");

  const fork = await editor.request("session/fork", { sessionId, cwd: world.cwd, mcpServers: [] });
  await editor.prompt(fork.sessionId, "Which colour?");
  assert.match(JSON.stringify(world.model.requests.at(-1).messages), /Remember teal/);

  await editor.request("session/delete", { sessionId });
  assert.deepEqual(await listed(), [fork.sessionId]);
});
