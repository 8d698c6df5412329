// Package snapshot finds out what a command did to a project's files.
//
// Before the session's first command a [Recorder] copies the project into one file, the pack, and
// remembers each file's stamp: its size, times, inode and mode. From then on it scans before and
// after every command, and reads only files whose stamp is new. What the scan before finds is the
// user's work and is merely taken in. What the scan after finds is the command's, and the pack has
// the content from before. Memory holds the stamps, and never more than a few files' contents.
//
// The copies are the recorder's own. It runs no program, and needs nothing from git that a command could destroy.
//
// The pack has no name unless [Options.Dir] is set. If it is, an index and a marker are kept beside
// the pack, from which a later process can finish the record of a command that a kill interrupted.
package snapshot
