// Package linktest makes symbolic links for tests.
package linktest

import (
	"os"
	"runtime"
	"testing"
)

// Make makes link a symbolic link to target. It skips the test on a Windows that has
// none for this user. That includes Wine, which reports success and makes nothing.
func Make(t testing.TB, target, link string) {
	t.Helper()
	err := os.Symlink(target, link)
	if err == nil {
		_, err = os.Readlink(link)
	}
	switch {
	case err != nil && runtime.GOOS == "windows":
		t.Skipf("links can't be made here: %v", err)
	case err != nil:
		t.Fatal(err)
	}
}
