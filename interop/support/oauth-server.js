// An MCP server behind OAuth on loopback, made of the official SDK's router, middleware and transport.
// Its authorization page approves at once, as if the user had.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { InvalidGrantError, InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { getOAuthProtectedResourceMetadataUrl, mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

class Provider {
  /** The grant type of each token that was issued. */
  grants = [];
  accessTokens = new Map();
  #refreshTokens = new Set();
  #codes = new Map();
  #clients = new Map();

  clientsStore = {
    getClient: (id) => this.#clients.get(id),
    registerClient: (client) => this.#clients.set(client.client_id, client).get(client.client_id),
  };

  constructor(resource) {
    this.resource = resource;
  }

  async authorize(_client, { codeChallenge, redirectUri, state }, response) {
    const code = randomUUID();
    this.#codes.set(code, codeChallenge);
    response.redirect(`${redirectUri}?${new URLSearchParams({ code, state })}`);
  }

  async challengeForAuthorizationCode(_client, code) {
    return this.#codes.get(code);
  }

  async exchangeAuthorizationCode(client, code, _verifier, _redirect, resource) {
    return this.#issue("code", this.#codes.delete(code), client, resource);
  }

  async exchangeRefreshToken(client, token, _scopes, resource) {
    return this.#issue("refresh", this.#refreshTokens.delete(token), client, resource);
  }

  #issue(grant, valid, client, resource) {
    if (!valid || resource?.href !== this.resource.href) throw new InvalidGrantError("used, or for another resource");
    const tokens = { token_type: "Bearer", access_token: randomUUID(), refresh_token: randomUUID(), expires_in: 3600 };
    this.grants.push(grant);
    this.accessTokens.set(tokens.access_token, client.client_id);
    this.#refreshTokens.add(tokens.refresh_token);
    return tokens;
  }

  async verifyAccessToken(token) {
    if (!this.accessTokens.has(token)) throw new InvalidTokenError("unknown");
    return { token, clientId: this.accessTokens.get(token), scopes: ["mcp"], expiresAt: Date.now() / 1000 + 3600 };
  }
}

/** Gives the server's url and its provider. Its tool whoami echoes the token that it was called with. */
export async function startOAuthServer(t) {
  const app = createMcpExpressApp();
  const listener = app.listen(0, "127.0.0.1");
  await once(listener, "listening");
  t.after(() => listener.close().closeAllConnections());
  const issuerUrl = new URL(`http://127.0.0.1:${listener.address().port}`);
  const resourceServerUrl = new URL("/mcp", issuerUrl);
  const provider = new Provider(resourceServerUrl);

  app.use(mcpAuthRouter({ provider, issuerUrl, resourceServerUrl, scopesSupported: ["mcp"] }));
  app.use("/mcp", requireBearerAuth({ verifier: provider, resourceMetadataUrl: getOAuthProtectedResourceMetadataUrl(resourceServerUrl) }));
  app.get("/mcp", (_, response) => response.sendStatus(405));
  app.post("/mcp", async (request, response) => {
    const server = new McpServer({ name: "guarded", version: "1.0.0" });
    server.registerTool("whoami", {}, ({ authInfo }) => ({ content: [{ type: "text", text: `signed in with ${authInfo.token}` }] }));
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    response.on("close", () => server.close());
    await server.connect(transport);
    await transport.handleRequest(request, response, request.body);
  });
  return { url: resourceServerUrl.href, provider };
}
