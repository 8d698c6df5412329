package tree

import "golang.org/x/sys/unix"

// namesOnly opens a directory only to look names up in it, which takes half the time.
const namesOnly = unix.O_PATH
