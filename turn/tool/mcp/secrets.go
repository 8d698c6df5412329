package mcp

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/acpagent/acp-agent/internal/secret"
	"github.com/acpagent/acp-agent/turn"
)

const (
	// randomRunBytes is the shortest run of letters and digits that is taken for a generated key.
	randomRunBytes = 16
	// keyPathBytes is the shortest path of a server's URL that is taken to have a key in it.
	keyPathBytes = 24
)

// secrets are the session's, with the credentials in one server's settings.
type secrets struct {
	turn.Secrets
	// passwords count even where they are too short for the session's secrets.
	passwords secret.Set
	tokens    *loginTokens
}

// loginTokens are those of the user's login at a server. Outside a session, nothing else remembers them.
type loginTokens struct {
	mu    sync.Mutex
	known secret.Set
}

// keep makes a login's tokens secret, for this server and for its session if it has one.
func (s secrets) keep(tokens ...string) {
	s.Add(tokens...)
	s.tokens.mu.Lock()
	defer s.tokens.mu.Unlock()
	s.tokens.known = s.tokens.known.With(tokens...)
}

func (s secrets) redact(text string) string {
	s.tokens.mu.Lock()
	tokens := s.tokens.known
	s.tokens.mu.Unlock()
	return s.passwords.Redact(s.Redact(tokens.Redact(text)))
}

// secretsOf finds the credentials in a server's settings. Any other
// value is left alone, since results have it for reasons of their own.
func secretsOf(config turn.MCPServer, session turn.Secrets) secrets {
	var found credentials
	flags := flagsIn(config.Args)
	for _, setting := range slices.Concat(config.Env, config.Headers, flags, pairsIn(flags)) {
		found.addSetting(setting.Name, setting.Value)
	}
	found.passwords = append(found.passwords, config.OAuth.ClientSecret)
	found.addURL(config.URL)
	// Hosted servers often take their key in the path, under no name.
	if address, err := url.Parse(config.URL); err == nil && len(address.EscapedPath()) >= keyPathBytes {
		found.keys = append(found.keys, address.EscapedPath())
	}
	return secrets{
		Secrets:   session.With(slices.Concat(found.keys, found.passwords)...),
		passwords: secret.Set{}.WithPasswords(found.passwords...),
		tokens:    &loginTokens{},
	}
}

// flagsIn reads arguments as settings: "--name=value", "--name value", or a value with no name.
func flagsIn(args []string) []turn.Variable {
	var settings []turn.Variable
	flag := ""
	for _, argument := range args {
		name, value, joined := strings.Cut(argument, "=")
		switch {
		case !strings.HasPrefix(argument, "-"):
			settings = append(settings, turn.Variable{Name: flag, Value: argument})
			flag = ""
		case joined:
			settings = append(settings, turn.Variable{Name: name, Value: value})
			flag = ""
		default:
			flag = argument
		}
	}
	return settings
}

// pairsIn returns the settings that flags pass on, as in "--header 'Name: value'" and "-e NAME=value".
func pairsIn(flags []turn.Variable) []turn.Variable {
	var settings []turn.Variable
	for _, flag := range flags {
		i := strings.IndexAny(flag.Value, ":=")
		if i < 0 || strings.HasPrefix(flag.Value[i:], "://") {
			continue
		}
		name := flag.Value[:i]
		if isVariableName(strings.ReplaceAll(name, "-", "_")) {
			settings = append(settings, turn.Variable{Name: name, Value: flag.Value[i+1:]})
		}
	}
	return settings
}

// credentials are the values to blank. Passwords are credentials for certain.
// Keys may be something else, as in SORT_KEY=name, and count only if they are long.
type credentials struct {
	passwords, keys []string
}

func (c *credentials) addSetting(name, value string) {
	value = strings.TrimSpace(value)
	c.addURL(value)
	if value == "true" || value == "false" || isExistingPath(value) {
		return
	}
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	bare := value[strings.LastIndexByte(value, ' ')+1:] // without a scheme such as Bearer
	switch {
	case strings.HasPrefix(value, "Bearer "):
		c.passwords = append(c.passwords, value, bare)
	case secret.Describes(name), len(words) > 0 && words[len(words)-1] == "header":
	case len(words) > 0 && isOneOf(words[len(words)-1], "url uri"):
		c.keys = append(c.keys, randomRuns(value)...)
	case anyEndsIn(words, "password passwd passphrase pass pwd secret token authorization"):
		c.passwords = append(c.passwords, value, bare)
	case anyEndsIn(words, "key keys auth cookie credential credentials hook") || slices.Contains(words, "pat"):
		c.keys = append(c.keys, value, bare)
	default:
		c.keys = append(c.keys, randomRuns(value)...)
	}
}

// addURL adds the password and the query's credentials, if text is a URL.
func (c *credentials) addURL(text string) {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" {
		return
	}
	password, _ := address.User.Password()
	c.passwords = append(c.passwords, password)
	for name, values := range address.Query() {
		c.addSetting(name, values[0])
	}
}

func isOneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

// anyEndsIn goes by endings, for names such as PGPASSWORD and apiKey.
func anyEndsIn(words []string, endings string) bool {
	for ending := range strings.FieldsSeq(endings) {
		if slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(word, ending) }) {
			return true
		}
	}
	return false
}

func isExistingPath(value string) bool {
	if !filepath.IsAbs(value) {
		return false
	}
	_, err := os.Stat(value)
	return err == nil
}

// randomRuns returns the long runs of letters mixed with digits, which no word or name has.
func randomRuns(value string) []string {
	runs := strings.FieldsFunc(value, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.DeleteFunc(runs, func(run string) bool {
		inner := strings.TrimFunc(run, unicode.IsDigit) // a name may start or end with a number
		return len(run) < randomRunBytes || !strings.ContainsFunc(inner, unicode.IsDigit)
	})
}
