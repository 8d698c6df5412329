package secret

import (
	"slices"
	"strings"
)

type setting struct{ name, value string }

// AddArguments judges a program's arguments as the settings that they give.
func (c *Credentials) AddArguments(args []string) {
	flags := flagsIn(args)
	for _, s := range slices.Concat(flags, pairsIn(flags)) {
		c.AddSetting(s.name, s.value)
	}
}

// flagsIn reads arguments as settings: "--name=value", "--name value", or a value with no name.
func flagsIn(args []string) []setting {
	var settings []setting
	flag := ""
	for _, argument := range args {
		name, value, joined := strings.Cut(argument, "=")
		switch {
		case !strings.HasPrefix(argument, "-"):
			settings = append(settings, setting{name: flag, value: argument})
			flag = ""
		case joined:
			settings = append(settings, setting{name: name, value: value})
			flag = ""
		default:
			flag = argument
		}
	}
	return settings
}

// pairsIn returns the settings that flags pass on, as in "--header 'Name: value'" and "-e NAME=value".
func pairsIn(flags []setting) []setting {
	var settings []setting
	for _, flag := range flags {
		i := strings.IndexAny(flag.value, ":=")
		if i < 0 || strings.HasPrefix(flag.value[i:], "://") {
			continue
		}
		name := flag.value[:i]
		if name != "" && !strings.ContainsFunc(name, isSeparator) {
			settings = append(settings, setting{name: name, value: flag.value[i+1:]})
		}
	}
	return settings
}
