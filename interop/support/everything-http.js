// Runs the MCP reference server over HTTP, and sends its port to the parent process.
// Left alone it would listen on every interface, and it has no setting for that.

import { Server } from "node:http";

const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => process.send(this.address().port));
};
process.on("disconnect", () => process.exit());

await import("@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js");
