// Package agent has the tools with which an agent organises its own work:
// [Plan], [AskUser] and [Delegate].
package agent
