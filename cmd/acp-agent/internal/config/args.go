package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// Option is a flag.
type Option struct {
	Name string
	// TakesValue is false for a switch.
	TakesValue bool
}

// SettingFlags lists `--config` and the flag of each setting that has one.
func SettingFlags() []Option {
	options := []Option{{Name: "config", TakesValue: true}}
	for _, row := range rows() {
		if !row.secret() {
			options = append(options, Option{Name: row.flag(), TakesValue: row.placeholder != ""})
		}
	}
	return options
}

// Args is a parsed command line.
type Args struct {
	// Words are the arguments that are neither flags nor their values.
	Words []string
	// Flags holds the last value of each flag, by its name without dashes. A switch is "true" or "false".
	Flags map[string]string
	// Earlier holds the other values of a flag that was repeated, in order.
	Earlier map[string][]string
}

// On reports whether a switch is set.
func (a Args) On(name string) bool { return a.Flags[name] == "true" }

// ParseArgs reads the settings' flags and the given options wherever they stand, up to a "--".
// A word that follows an unknown flag is dropped as its value, unless it is one of commands.
//
// Beside an error it returns all that it understood, since the stdio server
// outlives a bad flag. That is why the flags are parsed one at a time.
func ParseArgs(arguments []string, options []Option, commands []string) (Args, error) {
	args := Args{Flags: map[string]string{}, Earlier: map[string][]string{}}
	flags := args.flagSet(slices.Concat(options, SettingFlags()))
	var problems []error
	for len(arguments) > 0 {
		argument := arguments[0]
		arguments = arguments[1:]
		if argument == "--" {
			args.Words = append(args.Words, arguments...)
			break
		}
		if !isFlag(argument) {
			args.Words = append(args.Words, argument)
			continue
		}
		flag := longForm(argument)
		if !strings.Contains(flag, "=") && len(arguments) > 0 && isValueOf(flags.Lookup(flag[2:]), arguments[0], commands) {
			flag += "=" + arguments[0]
			arguments = arguments[1:]
		}
		problems = append(problems, explain(flags.Parse([]string{flag}), flags))
	}
	return args, errors.Join(problems...)
}

// flagSet defines flags that store their values in a.
func (a Args) flagSet(options []Option) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	spellings := map[string]string{"h": "help"}
	for _, option := range options {
		spellings[fold(option.Name)] = option.Name
	}
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(spellings[fold(name)], name))
	})
	for _, option := range options {
		name := option.Name
		if option.TakesValue {
			flags.Func(name, "", func(text string) error {
				if last, repeated := a.Flags[name]; repeated {
					a.Earlier[name] = append(a.Earlier[name], last)
				}
				a.Flags[name] = text
				return nil
			})
			continue
		}
		flags.BoolFunc(name, "", func(text string) error {
			on, err := parseBool(text)
			if err == nil {
				a.Flags[name] = strconv.FormatBool(on)
			}
			return err
		})
	}
	return flags
}

// isFlag is false for "-", for a negative number and for a prompt that starts with a bullet.
func isFlag(argument string) bool {
	name := strings.TrimPrefix(strings.TrimPrefix(argument, "-"), "-")
	if name == argument || name == "" {
		return false
	}
	first := name[0]
	return first >= 'a' && first <= 'z' || first >= 'A' && first <= 'Z'
}

// longForm respells "-mode", and also "--mode plan", which an editor passes as one argument if it is typed as one.
func longForm(argument string) string {
	flag := strings.TrimLeft(argument, "-")
	if i := strings.IndexAny(flag, "= "); i >= 0 {
		flag = flag[:i] + "=" + flag[i+1:]
	}
	return "--" + flag
}

// isValueOf reports whether an argument belongs to the flag before it, which is nil if it is unknown.
func isValueOf(flag *pflag.Flag, argument string, commands []string) bool {
	switch {
	case argument == "--" || isFlag(argument):
		return false
	case flag == nil:
		return !slices.Contains(commands, argument)
	case flag.NoOptDefVal != "": // a switch
		return strings.EqualFold(argument, "true") || strings.EqualFold(argument, "false")
	}
	return true
}

// explain rewords the parser's errors, which quote values.
func explain(err error, flags *pflag.FlagSet) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return unknownFlag(unknown.GetSpecifiedName(), flags)
	}
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return fmt.Errorf("`--%s` needs a value", missing.GetFlag().Name)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("`--%s` %w", invalid.GetFlag().Name, invalid.Unwrap())
	}
	return err
}

func unknownFlag(name string, flags *pflag.FlagSet) error {
	for _, row := range rows() {
		if row.secret() && fold(row.key) == fold(name) {
			return fmt.Errorf("there is no `--%s`, since others can read a command line: set %s, or %s in the config file",
				row.flag(), row.variable(), row.key)
		}
	}
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	dashes := "--"
	if len(name) == 1 {
		dashes = "-"
	}
	if meant := nearest(name, names); meant != "" {
		return fmt.Errorf("unknown flag `%s%s`; did you mean `--%s`?", dashes, shown(name), meant)
	}
	return fmt.Errorf("unknown flag `%s%s`", dashes, shown(name))
}
