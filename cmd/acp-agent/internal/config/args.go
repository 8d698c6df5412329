package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Option is a flag that is no setting, such as a subcommand's --json.
type Option struct {
	Name string
	// TakesValue is false for a switch.
	TakesValue bool
}

// Args is a parsed command line.
type Args struct {
	// Words are the arguments that are neither flags nor their values.
	Words []string
	// Flags holds the last value of each flag, by its name without dashes. A switch is "true" or "false".
	Flags map[string]string
}

// ParseArgs reads flags wherever they stand, up to a "--". Beside an error it returns all that it
// understood. A word that follows an unknown flag is dropped as its value, unless it is one of commands.
func ParseArgs(arguments []string, options []Option, commands []string) (Args, error) {
	known := append(slices.Clone(options), Option{"config", true})
	for _, row := range table(&Settings{}, &source{}) {
		if !row.secret() {
			known = append(known, Option{row.flag(), row.placeholder != ""})
		}
	}
	args := Args{Flags: map[string]string{}}
	var problems []error
	for len(arguments) > 0 {
		argument, rest := arguments[0], arguments[1:]
		name, given, inline := splitFlag(argument)
		i := slices.IndexFunc(known, func(o Option) bool { return fold(o.Name) == fold(name) })
		switch {
		case argument == "--":
			args.Words, rest = append(args.Words, rest...), nil
		case name == "":
			args.Words = append(args.Words, argument)
		case i < 0:
			problems = append(problems, unknownFlag(name, known))
			if !inline && len(rest) > 0 && !isFlag(rest[0]) && !slices.Contains(commands, rest[0]) {
				rest = rest[1:]
			}
		default:
			if !inline {
				given, rest, inline = known[i].take(rest)
			}
			problems = append(problems, args.set(known[i], given, inline))
		}
		arguments = rest
	}
	return args, errors.Join(problems...)
}

// splitFlag also splits "--mode plan", which an editor passes as one argument if it is typed as one.
func splitFlag(argument string) (name, given string, inline bool) {
	if !isFlag(argument) {
		return "", "", false
	}
	name = strings.TrimPrefix(argument[1:], "-")
	if i := strings.IndexAny(name, "= "); i >= 0 {
		return name[:i], name[i+1:], true
	}
	if name == "h" {
		name = "help"
	}
	return name, "", false
}

// isFlag is false for "-", for a negative number and for a prompt that starts with a bullet.
func isFlag(argument string) bool {
	name := strings.TrimPrefix(strings.TrimPrefix(argument, "-"), "-")
	return argument == "--" || name != argument && name != "" && name[0]|0x20 >= 'a' && name[0]|0x20 <= 'z'
}

// take finds the option's value at the start of the arguments that follow it.
func (o Option) take(arguments []string) (given string, rest []string, ok bool) {
	next := ""
	if len(arguments) > 0 {
		next = strings.ToLower(arguments[0])
	}
	switch {
	case o.TakesValue && len(arguments) > 0 && !isFlag(next), !o.TakesValue && (next == "true" || next == "false"):
		return arguments[0], arguments[1:], true
	case o.TakesValue:
		return "", arguments, false
	}
	return "true", arguments, true
}

func (a Args) set(option Option, given string, present bool) error {
	if !present {
		return fmt.Errorf("--%s needs a value", option.Name)
	}
	if !option.TakesValue {
		on, err := parseBool(given)
		if err != nil {
			return fmt.Errorf("--%s %w", option.Name, err)
		}
		given = fmt.Sprint(on)
	}
	a.Flags[option.Name] = given
	return nil
}

// On reports whether a switch is set.
func (a Args) On(name string) bool { return a.Flags[name] == "true" }

func unknownFlag(name string, known []Option) error {
	for _, row := range table(&Settings{}, &source{}) {
		if row.secret() && fold(row.key) == fold(name) {
			return fmt.Errorf("there is no --%s, since others can read a command line: set %s, or %s in the config file", row.flag(), row.variable(), row.key)
		}
	}
	names := make([]string, len(known))
	for i, option := range known {
		names[i] = "--" + option.Name
	}
	dashes := "--"[:min(len(name), 2)] // a single letter has one
	return fmt.Errorf("unknown flag %s%s%s", dashes, shown(name), Suggest(name, names))
}

// shown cuts a wrong name that is longer than any right one, since it may be a key.
func shown(name string) string {
	const longest, kept = 24, 6
	if len(name) > longest {
		name = strings.ToValidUTF8(name[:kept], "") + "…"
	}
	quoted := fmt.Sprintf("%q", name)
	return quoted[1 : len(quoted)-1]
}
