// Package text reads files as text, and edits them without touching any other byte.
//
// To read what a person saved, such as settings or notes, call [ReadSaved].
//
// To edit a file, make a [Document] of it. A document has two forms: the file's bytes, and the same as
// UTF-8 with line feeds, which is what a model sees. Every edit is worked out on the second form, reduced
// to the characters that differ, and then spliced into the first. Bytes that no edit covers are copied,
// never encoded again.
package text
