//go:build !windows

package paths

func withoutDevicePrefix(path string) string { return path }

func plainVolume(volume string) string { return volume }

func plainName(_, name string) (string, error) { return name, nil }
