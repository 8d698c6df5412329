package mcp

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/acpagent/acp-agent/turn"
)

// Blanking out a value such as "1" or "true" would garble every result, and hide nothing.
const (
	shortestValue      = 8
	shortestCredential = 4
)

// newRedactor blanks out a server's secrets, in the spellings that it is likely to echo them in.
func newRedactor(config turn.MCPServer, others []string) *strings.Replacer {
	var secrets []string
	add := func(value string, shortest int) {
		if value = strings.TrimSpace(value); len(value) >= shortest {
			encoded, _ := json.Marshal(value) // a string always encodes
			quoted := strconv.Quote(value)
			secrets = append(secrets, value, url.QueryEscape(value), string(encoded[1:len(encoded)-1]), quoted[1:len(quoted)-1])
		}
	}
	for _, secret := range others {
		add(secret, shortestValue)
	}
	for _, variable := range slices.Concat(config.Env, config.Headers) {
		if namesCredential(variable.Name) {
			add(variable.Value, shortestCredential)
			_, token, _ := strings.Cut(variable.Value, " ") // as in "Bearer TOKEN"
			add(token, shortestCredential)
		} else if !isSetting(variable) {
			add(variable.Value, shortestValue)
		}
		add(passwordIn(variable.Value), shortestCredential)
	}
	// Hosted servers often take their key in the URL.
	if address, err := url.Parse(config.URL); err == nil {
		add(passwordIn(config.URL), shortestCredential)
		add(address.RawQuery, shortestValue)
		add(address.EscapedPath(), 3*shortestValue)
	}
	// At each place the first match wins, so a secret must come before its own prefix.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, secret := range slices.Compact(secrets) {
		pairs = append(pairs, secret, "[secret]")
	}
	return strings.NewReplacer(pairs...)
}

func namesCredential(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"key", "token", "secret", "pass", "authorization", "cookie", "credential"},
		func(hint string) bool { return strings.Contains(name, hint) })
}

// isSetting knows the values that results have for reasons of their own: the path of a file, and a word such as "production".
func isSetting(variable turn.Variable) bool {
	if filepath.IsAbs(variable.Value) {
		_, err := os.Stat(variable.Value)
		return err == nil
	}
	last := variable.Name[strings.LastIndexAny(variable.Name, "_-")+1:]
	return slices.Contains([]string{"env", "environment", "level", "mode", "region"}, strings.ToLower(last)) &&
		strings.Trim(variable.Value, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

func passwordIn(text string) string {
	address, err := url.Parse(text)
	if err != nil {
		return ""
	}
	password, _ := address.User.Password()
	return password
}
