// Package session owns the life of sessions, in no protocol's terms.
//
// Each connection has its own [Registry], and each [Session] one [Stream] that
// holds its history, inbox and background tasks. All work hangs on one context
// tree: registry, session, then turns, reviews, side questions and tasks.
// Closing any level cancels what is below it, waits at most two seconds, seals
// the log, and drops the history unless [Options.RetainHistory] is set.
//
// Package acp serves a registry to an editor. A program that needs no editor
// can use [Registry.Scope] or [Session.Prompt] directly.
//
// Later versions may add fields to structs, so name the fields in a literal.
// [Client] never gains a method.
package session
