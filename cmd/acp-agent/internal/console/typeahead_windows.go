package console

import (
	"os"

	"golang.org/x/sys/windows"
)

// discardInput drops the keys that wait to be read.
func discardInput(terminal *os.File) {
	_ = windows.FlushConsoleInputBuffer(windows.Handle(terminal.Fd())) // it fails only for what is no console
}
