// Checks a connection's messages against the schemas in the official SDK's package.

import { createRequire } from "node:module";
import Ajv from "ajv/dist/2020.js";

const require = createRequire(import.meta.url);
const schemas = new Map();

/** One protocol version. The unstable schema is the stable one plus drafts such as session/fork. */
class Schema {
  #document;
  #ajv = new Ajv({ strict: false, validateFormats: false });

  constructor(version) {
    this.#document = require(`@agentclientprotocol/sdk/schema/v${version}/schema.unstable.json`);
    this.#ajv.addSchema({ $defs: this.#document.$defs }, "acp");
  }

  /** Lists what is wrong with the "Request", "Response" or "Notification" of a method. */
  faults(method, part, value) {
    const [name] = Object.entries(this.#document.$defs)
      .find(([name, definition]) => definition["x-method"] === method && name.endsWith(part)) ?? [];
    if (name) return this.faultsAs(name, value);
    return method.startsWith("_") ? [] : [`the schema has no ${part} for ${method}`];
  }

  faultsAs(name, value) {
    const validate = this.#validator(`#/$defs/${name}`);
    if (!validate(value)) return [`not a ${name}: ${this.#ajv.errorsText(validate.errors.slice(0, 5))}`];
    return this.#unknown([`#/$defs/${name}`], value, name).map((path) => `the schema doesn't know ${path}`);
  }

  #validator(pointer) {
    return this.#ajv.getSchema(`acp${pointer}`);
  }

  #at(pointer) {
    return pointer.split("/").slice(1).reduce((node, key) => node?.[key], this.#document);
  }

  /** The subschemas that apply to a value: references, all of allOf, and the branches that it matches. */
  #applying(pointer, value) {
    const node = this.#at(pointer);
    if (typeof node !== "object") return [];
    const branches = (keyword) => (node[keyword] ?? []).map((_, i) => `${pointer}/${keyword}/${i}`);
    const matches = (branch) => this.#validator(branch)(value);
    const inner = [...branches("allOf"), ...[...branches("anyOf"), ...branches("oneOf")].filter(matches)];
    if (node.$ref) inner.push(node.$ref);
    if (node.if) inner.push(`${pointer}/${matches(`${pointer}/if`) ? "then" : "else"}`);
    return [pointer, ...inner.flatMap((next) => this.#applying(next, value))];
  }

  /** The schema allows any extra property, so validation alone would pass a misspelt one. */
  #unknown(pointers, value, path) {
    if (value === null || typeof value !== "object") return [];
    const applying = pointers.flatMap((pointer) => this.#applying(pointer, value));
    const below = (suffix) => applying.map((pointer) => `${pointer}/${suffix}`).filter((p) => typeof this.#at(p) === "object");
    if (Array.isArray(value)) return value.flatMap((item, i) => this.#unknown(below("items"), item, `${path}[${i}]`));

    const freeForm = below("properties").length === 0;
    return Object.entries(value).flatMap(([key, field]) => {
      const named = below(`properties/${key}`);
      const described = named.length > 0 ? named : below("additionalProperties");
      if (described.length > 0) return this.#unknown(described, field, `${path}.${key}`);
      return freeForm ? [] : [`${path}.${key}`];
    });
  }
}

/** Follows both directions of one connection, and collects what breaks the schema. */
export class Checker {
  faults = [];
  #schema;
  #open = { client: new Map(), agent: new Map() };

  constructor(version) {
    if (!schemas.has(version)) schemas.set(version, new Schema(version));
    this.#schema = schemas.get(version);
  }

  /** The sender is "client" or "agent". */
  check(sender, message) {
    const { jsonrpc, id, method, params, result, error, ...extra } = message;
    const faults = Object.keys(extra).map((key) => `JSON-RPC doesn't know ${key}`);
    if (jsonrpc !== "2.0") faults.push("not JSON-RPC 2.0");
    if (method === undefined) {
      faults.push(...this.#response(sender === "agent" ? "client" : "agent", id, result, error));
    } else {
      if (id !== undefined) this.#open[sender].set(id, method);
      faults.push(...this.#schema.faults(method, id === undefined ? "Notification" : "Request", params));
    }
    this.faults.push(...faults.map((fault) => `${fault}, in the ${sender}'s ${JSON.stringify(message).slice(0, 600)}`));
  }

  #response(asker, id, result, error) {
    const method = this.#open[asker].get(id);
    if (!this.#open[asker].delete(id)) return ["a response to no open request"];
    if ((result === undefined) === (error === undefined)) return ["a response needs either a result or an error"];
    return error ? this.#schema.faultsAs("Error", error) : this.#schema.faults(method, "Response", result);
  }
}
