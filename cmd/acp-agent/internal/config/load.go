package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/turn"
)

// Input is what a process was started with. The config file is found from it.
type Input struct {
	// Flags are those of [Args].
	Flags map[string]string
	// Environ has the form of [os.Environ].
	Environ []string
}

func (in Input) getenv(name string) (text string) {
	for _, pair := range in.Environ {
		if name != "" && len(pair) > len(name) && pair[len(name)] == '=' &&
			(pair[:len(name)] == name || runtime.GOOS == "windows" && strings.EqualFold(pair[:len(name)], name)) {
			text = pair[len(name)+1:]
		}
	}
	return text
}

// source is one of the three places that settings come from, with what it says of a provider.
// That is kept apart, so that a key or a model's name is never applied to another provider.
type source struct {
	claim
	model, fallback, review string
	// providers are the file's [providers.NAME].
	providers []claim
	// dir is where relative paths start, and is empty for the working directory.
	dir string
}

// Load reads the settings. Beside an error, which names every fault, it returns all those that it could read.
// That no model can be reached is no fault here: see [Settings.Main].
func Load(in Input) (*Settings, error) {
	const unset = -1
	s := &Settings{
		Mode: turn.ModeAsk, MaxRetries: 4, ReviewEvery: unset, ReviewDelay: 5 * time.Second,
		Prices: map[string]turn.Price{},
	}
	required, err := s.locate(in)
	file := &source{claim: claim{origin: "the config file"}, dir: filepath.Dir(s.File)}
	env := &source{claim: claim{origin: variablePrefix + "API_KEY"}}
	flags := &source{}
	err = errors.Join(err, s.readFile(file, required), s.readVariables(env, in), s.readFlags(flags, in))
	s.Secrets = append(s.Secrets, s.Token)
	err = errors.Join(err, s.resolve(in, flags, env, file))
	s.gatherSecrets(in)

	if s.ReviewEvery == unset {
		s.ReviewEvery = 0
		if s.RetainHistory {
			s.ReviewEvery = 10
		}
	}
	if s.RetainHistory && s.Store == "" && s.DataDir == "" {
		err = errors.Join(err, errors.New("retain_history needs a place for its files: set data_dir or HOME"))
	}
	return s, err
}

// locate finds the user's directories and the config file, and reports whether that file was asked for by name.
func (s *Settings) locate(in Input) (required bool, err error) {
	// A relative directory would let a project supply the settings.
	under := func(variable string, more ...string) string {
		if dir := in.getenv(variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, filepath.Join(more...))
		}
		return ""
	}
	const own = "acp-agent"
	switch s.Home = under("HOME"); runtime.GOOS {
	case "windows":
		s.Home, s.Dir, s.DataDir = cmp.Or(under("USERPROFILE"), s.Home), under("APPDATA", own), under("LOCALAPPDATA", own)
	case "darwin":
		s.Dir, s.DataDir = under("HOME", "Library/Application Support", own), under("HOME", "Library/Application Support", own, "data")
	default:
		s.Dir, s.DataDir = under("HOME", ".config", own), under("HOME", ".local/share", own)
	}
	s.Dir, s.DataDir = cmp.Or(under("XDG_CONFIG_HOME", own), s.Dir), cmp.Or(under("XDG_DATA_HOME", own), s.DataDir)

	if named := cmp.Or(in.Flags["config"], in.getenv(variablePrefix+"CONFIG")); named != "" {
		if s.File, err = parsePath(named, s.Home, ""); err != nil {
			return false, fmt.Errorf("the config file's path %w", err)
		}
		return true, nil
	}
	if s.Dir != "" {
		s.File = filepath.Join(s.Dir, "config.toml")
	}
	return false, nil
}

func (s *Settings) readFile(from *source, required bool) error {
	if s.File == "" {
		return nil
	}
	text, err := readText(s.File)
	if errors.Is(err, fs.ErrNotExist) && !required {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the config file: %w", err)
	}
	doc, err := parseDocument(text)
	if err == nil {
		err = fields(topLevel(s, from)...)(doc.root)
	}
	s.Secrets = append(s.Secrets, s.Token)
	return inFile(s.File, err)
}

// inFile puts the file's path before each fault.
func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(path + ", " + strings.ReplaceAll(err.Error(), "\n", "\n"+path+", "))
}

func (s *Settings) readVariables(from *source, in Input) error {
	var problems []error
	known := []string{variablePrefix + "CONFIG"}
	for _, row := range table(s, from) {
		known = append(known, row.variable())
		if text := in.getenv(row.variable()); text != "" {
			if err := row.set(&value{text: text}); err != nil {
				problems = append(problems, fmt.Errorf("%s %w", row.variable(), err))
			}
		}
	}
	for _, pair := range in.Environ {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, variablePrefix) {
			problems = append(problems, misspeltVariable(name, known))
		}
	}
	return errors.Join(problems...)
}

// misspeltVariable lets pass a name that is far from every setting's: other programs may share the prefix.
func misspeltVariable(name string, known []string) error {
	nearest, fewest := "", 3
	for _, right := range known {
		if right == name {
			return nil
		}
		if edits := distance(name, right); edits < fewest {
			nearest, fewest = right, edits
		}
	}
	if nearest == "" {
		return nil
	}
	return fmt.Errorf("unknown variable %s; did you mean %s?", name, nearest)
}

func (s *Settings) readFlags(from *source, in Input) error {
	var problems []error
	for _, row := range table(s, from) {
		if text, given := in.Flags[row.flag()]; given {
			if err := row.set(&value{text: text}); err != nil {
				problems = append(problems, fmt.Errorf("--%s %w", row.flag(), err))
			}
		}
	}
	return errors.Join(problems...)
}
