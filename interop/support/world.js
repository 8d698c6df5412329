// What one test needs: a home, a project, a model, and agents that end with the test.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Readable, Writable } from "node:stream";
import { Editor } from "./editor.js";
import { startModel } from "./model.js";

export class World {
  #agents = [];
  #editors = [];

  /** The replies are the model's script. */
  static async create(t, ...replies) {
    assert.ok(process.env.ACP_AGENT_BINARY, "set ACP_AGENT_BINARY to the path of acp-agent, or run `make interop`");
    const world = new World();
    world.model = await startModel(t, replies);
    world.home = realpathSync(mkdtempSync(join(tmpdir(), "acp-interop-")));
    world.cwd = join(world.home, "project");
    mkdirSync(world.cwd);
    t.after(() => world.#end());
    return world;
  }

  /** Starts the binary with none of the user's settings or keys. */
  spawn(args, env = {}) {
    const model = ["--provider", "openai-compatible", "--base-url", this.model.url, "--model", "scripted", "--log-level", "warn"];
    const child = spawn(resolve(process.env.ACP_AGENT_BINARY), [...args, ...model], {
      env: { HOME: this.home, PATH: process.env.PATH, ACP_AGENT_API_KEY: "sk-interop-not-a-key", ...env },
      stdio: ["pipe", "pipe", "inherit"],
    });
    const agent = { child, exited: once(child, "exit") };
    this.#agents.push(agent);
    return agent;
  }

  /** Writes the user's config file. */
  configure(text) {
    const dir = join(this.home, ".config", "acp-agent");
    mkdirSync(dir, { recursive: true });
    writeFileSync(join(dir, "config.toml"), text, { mode: 0o600 });
  }

  /** Gives an initialized editor on a stream of messages. */
  async attach(sdk, stream, { capabilities, handlers } = {}) {
    const editor = new Editor(sdk, stream, handlers);
    this.#editors.push(editor);
    await editor.initialize(capabilities);
    return editor;
  }

  /** Gives the initialized editor of a new agent on stdio. Its hangUp gives the agent's exit code. */
  async launch(sdk, { flags = [], ...options } = {}) {
    const { child, exited } = this.spawn(flags);
    const editor = await this.attach(sdk, sdk.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), options);
    editor.hangUp = async () => {
      child.stdin.end();
      return (await exited)[0];
    };
    return editor;
  }

  async #end() {
    for (const { child } of this.#agents) child.kill();
    await Promise.all(this.#agents.map(({ exited }) => exited));
    for (const editor of this.#editors) editor.connection.close();
    rmSync(this.home, { recursive: true, force: true });
    assert.deepEqual(this.#editors.flatMap((editor) => editor.checker.faults), []);
  }
}
