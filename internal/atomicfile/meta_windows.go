package atomicfile

import (
	"io/fs"
	"os"
	"syscall"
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

// isRunning need not know: Windows refuses to remove a file that its writer has open.
func isRunning(pid int) bool { return pid == os.Getpid() }
