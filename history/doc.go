// Package history is a session's append-only log and what is derived from it.
//
// Everything that happens in a session is an [Event]. A [Log] holds the events
// of an open session and writes them to a [Store]. The model's request
// ([Log.Messages]), the editor's replay ([Transcript]), the run record ([Runs])
// and undo ([LastTurn], [LastUndone]) are projections of those events.
//
// Events are immutable once appended: nothing that they point to may be changed.
// Their JSON form is the stored format, so a field may be added but never renamed.
//
// Later versions may add fields to structs and values to sets of constants, so name
// the fields in a literal and give a switch a default. [Store] and [Writer] never gain a method.
package history
