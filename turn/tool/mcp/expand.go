package mcp

import (
	"os"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/turn"
)

// expanded returns a server's settings with the environment's values in the place of ${NAME} and
// ${NAME:-default}, and the names that are not set, which stay as they were written.
func expanded(config turn.MCPServer) (turn.MCPServer, []string) {
	config.Args = slices.Clone(config.Args)
	config.Env = slices.Clone(config.Env)
	config.Headers = slices.Clone(config.Headers)
	var unset []string
	replace := func(setting *string) {
		var missing []string
		*setting, missing = expand(*setting, os.LookupEnv)
		unset = append(unset, missing...)
	}
	for i := range config.Args {
		replace(&config.Args[i])
	}
	// In a script for a shell, a name that env sets is the shell's to expand.
	unset = slices.DeleteFunc(unset, func(name string) bool {
		return slices.ContainsFunc(config.Env, func(v turn.Variable) bool { return v.Name == name })
	})
	for _, variables := range [][]turn.Variable{config.Env, config.Headers} {
		for i := range variables {
			replace(&variables[i].Value)
		}
	}
	for _, setting := range []*string{&config.Command, &config.URL, &config.OAuth.ClientID, &config.OAuth.ClientSecret} {
		replace(setting)
	}
	slices.Sort(unset)
	return config, slices.Compact(unset)
}

// expand is not [os.Expand], which would also take the $word in a password. A value is not expanded again.
func expand(text string, lookup func(string) (string, bool)) (result string, unset []string) {
	var out strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "${")
		inside, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return out.String() + text, unset
		}
		name, fallback, hasFallback := strings.Cut(inside, ":-")
		value, set := lookup(name)
		switch {
		case !isVariableName(name):
			value = "${" + inside + "}"
		case value == "" && hasFallback:
			value = fallback
		case !set:
			value = "${" + inside + "}"
			unset = append(unset, name)
		}
		out.WriteString(before + value)
		text = after
	}
}

func isVariableName(name string) bool {
	const digits = "0123456789"
	const letters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+digits) == ""
}
