// Package history is a session's append-only log and what is derived from it.
//
// Everything that happens in a session is an [Event]. A [Log] holds the events
// of an open session and writes them to a [Store]. The model's request
// ([Log.Messages]), the editor's replay ([Transcript]), the run record ([Runs])
// and undo ([Turns], [LastRewound]) are projections of those events.
//
// To write a store, implement [Store], and [RangeStore] if sessions may grow long. To read a stored
// session, pass the events of [Store.Read] to a projection. Neither needs a Log.
//
// Events are immutable once appended: nothing that they point to may be changed.
// Their JSON form is the stored format, so a field may be added but never renamed.
//
// Later versions may add fields to structs and values to sets of constants, so name
// the fields in a literal and give a switch a default. An interface never gains a method.
package history
