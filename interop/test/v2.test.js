import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import * as v1 from "@agentclientprotocol/sdk";
import * as v2 from "@agentclientprotocol/sdk/experimental/v2";
import { call, fail, say, stall, think } from "../support/model.js";
import { World } from "../support/world.js";

const text = (words) => [{ type: "text", text: words }];
const states = (editor) => editor.ofKind("state_update").map(({ state }) => state);

test("a prompt is answered on insertion, and its turn ends in the idle state", async (t) => {
  const world = await World.create(t, think("Hm.", "Hello."));
  const editor = await world.launch(v2);
  const sessionId = await editor.newSession(world.cwd);

  const { messageId } = await editor.request("session/prompt", { sessionId, prompt: text("Hi.") });
  const idle = await editor.until("the end of the turn", () => editor.updates.find((update) => update.stopReason));

  assert.equal(idle.stopReason, "end_turn");
  assert.deepEqual(states(editor).slice(-2), ["running", "idle"]);
  assert.equal(editor.ofKind("user_message", "user_message_chunk")[0].messageId, messageId);
  assert.deepEqual([editor.text("agent_thought"), editor.text()], ["Hm.", "Hello."]);
});

test("an edit is a structured diff, and a command a terminal", async (t) => {
  const world = await World.create(t, call("write_file", { path: "a.txt", content: "fresh\n" }), call("run_command", { command: "cat a.txt | tee b.txt" }));
  const editor = await world.launch(v2);

  assert.equal((await editor.prompt(await editor.newSession(world.cwd), "Go.")).stopReason, "end_turn");

  const [write, run] = editor.toolCalls();
  assert.deepEqual([write.status, run.status], ["completed", "completed"]);
  const [change] = write.content.find(({ type }) => type === "diff").changes;
  assert.deepEqual([change.operation, change.path], ["add", join(world.cwd, "a.txt")]);
  const output = editor.ofKind("terminal_update", "terminal_output_chunk").map((update) => atob(update.data ?? update.output?.data ?? ""));
  assert.match(output.join(""), /fresh/);
  assert.equal(editor.questions.length, 2);
  assert.ok(states(editor).includes("requires_action"));
});

test("plans, subagents and compaction need no capability", async (t) => {
  const world = await World.create(t,
    call("plan", { steps: [{ text: "Look", status: "in_progress" }] }),
    call("delegate", { task: "Look around." }), say("Nothing here."));
  const editor = await world.launch(v2);
  const session = await editor.newSession(world.cwd);

  await editor.prompt(session, "Go.");
  await editor.prompt(session, "/compact");

  for (const kind of ["plan_update", "subagent_update", "compaction_update"]) assert.notDeepEqual(editor.ofKind(kind), [], `no ${kind}`);
});

test("cancel ends the turn and refuses the prompt that was held", async (t) => {
  const world = await World.create(t, stall("Well"));
  const editor = await world.launch(v2);
  const sessionId = await editor.newSession(world.cwd);
  const turn = editor.prompt(sessionId, "Think.");
  await editor.until("the first text", () => editor.text());

  const held = assert.rejects(editor.request("session/prompt", { sessionId, prompt: text("Next.") }), { code: -32800 });
  await editor.cancel(sessionId);

  await held;
  assert.equal((await turn).stopReason, "cancelled");
});

test("cancel with a question open cancels the tool call", async (t) => {
  const world = await World.create(t, call("write_file", { path: "a.txt", content: "x" }));
  const editor = await world.launch(v2);
  editor.permission = null;
  const session = await editor.newSession(world.cwd);
  const turn = editor.prompt(session, "Write.");
  await editor.until("the question", () => editor.questions[0]);

  await editor.cancel(session);

  assert.equal((await turn).stopReason, "cancelled");
  assert.equal(editor.toolCalls()[0].status, "cancelled");
});

test("a background command is listed in the idle state", async (t) => {
  const world = await World.create(t, call("run_command", { command: "sleep 600", background: true }));
  const editor = await world.launch(v2);
  const sessionId = await editor.newSession(world.cwd);

  assert.equal((await editor.prompt(sessionId, "Start it.")).background.length, 1);
  await editor.request("session/close", { sessionId });
});

test("a model's failure is an idle state with an error", async (t) => {
  const world = await World.create(t, fail(400, "no such model"));
  const editor = await world.launch(v2);

  const idle = await editor.prompt(await editor.newSession(world.cwd), "Hi.");

  assert.equal(idle.stopReason, "error");
  assert.match(idle.error.message, /no such model/);
});

test("a config option is set by its id", async (t) => {
  const world = await World.create(t);
  const editor = await world.launch(v2);
  const sessionId = await editor.newSession(world.cwd);

  const { configOptions } = await editor.request("session/set_config_option", { sessionId, configId: "mode", type: "id", value: "plan" });

  assert.equal(configOptions.find(({ configId }) => configId === "mode").currentValue, "plan");
});

test("a session of version 1 is replayed on version 2, where a prompt's key outlives the process", async (t) => {
  const world = await World.create(t, say("Noted."));
  const options = { flags: ["--retain-history"] };
  const first = await world.launch(v1, options);
  const sessionId = await first.newSession(world.cwd);
  await first.prompt(sessionId, "Remember teal.");
  await first.hangUp();

  const second = await world.launch(v2, options);
  await second.request("session/resume", { sessionId, cwd: world.cwd, replayFrom: { type: "start" } });
  assert.deepEqual([second.text("user_message"), second.text()], ["Remember teal.", "Noted."]);
  assert.equal(second.ofKind("replay_complete").length, 1);
  const keyed = { sessionId, prompt: text("Once."), idempotencyKey: "key-1" };
  const { messageId } = await second.request("session/prompt", keyed);
  await second.until("the end of the turn", () => second.text().endsWith("ok") && states(second).at(-1) === "idle");
  await second.hangUp();

  const third = await world.launch(v2, options);
  await third.request("session/resume", { sessionId, cwd: world.cwd });
  assert.equal(third.text(), "");
  assert.equal((await third.request("session/prompt", keyed)).messageId, messageId);
  assert.equal(world.model.requests.length, 2);
});
