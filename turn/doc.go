// Package turn is the agent: its loop, its tools and its one gateway to models.
//
// Describe an agent with an [Agent], and serve it with package acp. It plugs in
// a [Model], any number of [Tool] and [Extension] values, and a [Hook] or two.
//
// Every model call belongs to a [Run] and passes one gateway, which checks
// cancellation, reserves the budget, emits evidence, stores a receipt, sends the
// request and settles what it cost. An [Engine] holds this state for one session;
// package session drives it, and few other programs need to. They get a session's
// engine from there, for its settings and hooks, and leave alone the methods that
// say they are for package session.
//
// Later versions may add fields to structs and values to sets of constants, so name
// the fields in a literal and give a switch a default. An interface never gains a method.
package turn
