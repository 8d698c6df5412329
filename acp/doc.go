// Package acp serves an agent over the Agent Client Protocol, versions 1 and 2.
//
//	server := &acp.Server{Agent: &turn.Agent{Model: model, Tools: tools}}
//	err := server.Serve(ctx, os.Stdin, os.Stdout)
//
// The version is chosen per connection at initialize. Both are projections of
// the same sessions, so one that was made on either resumes on the other.
// Version 2 is a preview, and follows the schema of @agentclientprotocol/sdk 2.12.1.
//
// An agent without a model is a [PromptHandler], which answers each prompt with a function.
// Below that, [Serve] and [Handler] are the JSON-RPC framing alone, for a program that answers the methods itself.
//
// The editor's side of the protocol is the package acp/client.
package acp
