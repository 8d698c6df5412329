// Package client is the editor's side of the Agent Client Protocol, versions 1 and 2, for plugins
// and scripts. It drives any agent, and links no agent's code.
//
//	conn, err := client.Launch(ctx, exec.Command("acp-agent"), client.Options{
//		Update: func(u client.Update) { ... },
//	})
//	...
//	defer conn.Close()
//	session, err := conn.NewSession(ctx, client.Setup{Cwd: dir})
//	...
//	result, err := session.Prompt(ctx, client.Text("Fix the failing test"))
//
// The same calls work on both versions.
//
// # Order and memory
//
// One goroutine reads, and delivers each update before it looks at the next line. So when a call
// returns, every update that preceded its response has been seen. Nothing is queued or kept: if
// [Options.Update] is slow, the agent waits. One line may have 64 MiB and a million items, and the
// agent may have 4,096 requests open.
package client
