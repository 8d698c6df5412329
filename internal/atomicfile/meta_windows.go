package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// hasOtherNames reports whether the file has hard links. It fails unless the file may be written.
func hasOtherNames(path string) (bool, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return false, err
	}
	defer file.Close()
	var info syscall.ByHandleFileInformation
	err = syscall.GetFileInformationByHandle(syscall.Handle(file.Fd()), &info)
	return info.NumberOfLinks > 1, err
}

// inherit has nothing to copy: a new file takes its access list from its directory.
func inherit(*os.File, string, fs.FileInfo) error { return nil }

// isRunning reports whether a process with that id may exist. That Windows refuses to
// remove an open file isn't enough, since a writer closes its file before it renames it.
func isRunning(pid int) bool {
	process, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return !errors.Is(err, windows.ERROR_INVALID_PARAMETER)
	}
	defer syscall.CloseHandle(syscall.Handle(process))
	state, _ := windows.WaitForSingleObject(process, 0) // a failure is a state too
	return state != windows.WAIT_OBJECT_0
}
