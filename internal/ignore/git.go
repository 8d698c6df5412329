package ignore

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/acpagent/acp-agent/internal/text"
)

// globalExcludes returns the path of the user's own ignore file. gitDir is empty outside a repository.
func globalExcludes(gitDir string) string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	userDir := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	configs := []string{filepath.Join(userDir, "config"), filepath.Join(home, ".gitconfig")}
	if only := os.Getenv("GIT_CONFIG_GLOBAL"); only != "" {
		configs = []string{only}
	}
	if gitDir != "" {
		configs = append(configs, filepath.Join(gitDir, "config"))
	}
	path := filepath.Join(userDir, "ignore")
	for _, config := range configs {
		path = cmp.Or(setting(read(config), "core", "excludesfile"), path)
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(home, rest)
	}
	return path
}

// setting returns a value from a git config file. It doesn't follow includes.
func setting(config, section, name string) (value string) {
	inSection := false
	for line := range strings.Lines(text.TrimBOM(config)) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			header, line, _ = strings.Cut(header, "]")
			inSection = strings.EqualFold(strings.TrimSpace(header), section)
		}
		key, raw, _ := strings.Cut(line, "=")
		if inSection && strings.EqualFold(strings.TrimSpace(key), name) {
			value = configValue(raw)
		}
	}
	return value
}

func configValue(raw string) string {
	var value strings.Builder
	quoted := false
	for i := 0; i < len(raw) && (quoted || raw[i] != '#' && raw[i] != ';'); i++ {
		switch {
		case raw[i] == '"':
			quoted = !quoted
		case raw[i] == '\\' && i+1 < len(raw):
			i++
			value.WriteByte(raw[i])
		default:
			value.WriteByte(raw[i])
		}
	}
	return strings.TrimSpace(value.String())
}
