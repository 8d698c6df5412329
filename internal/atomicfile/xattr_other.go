//go:build unix && !linux && !darwin

package atomicfile

import "os"

func copyAttributes(*os.File, string) {}
