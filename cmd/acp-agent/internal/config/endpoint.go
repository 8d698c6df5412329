package config

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/turn/model"
)

const compatible = "openai-compatible"

// entry is what one place says of how to reach a provider.
type entry struct {
	provider, url, key string
	keyCommand         string
	headers            http.Header
	format             model.Format
	// origin names the place, for the user.
	origin string
}

func builtInNames() []string {
	var names []string
	for _, provider := range model.Providers() {
		names = append(names, provider.Name)
	}
	return names
}

// canonical spells a built-in provider's name as its table does.
func canonical(name string) string {
	for _, known := range builtInNames() {
		if fold(known) == fold(name) {
			return known
		}
	}
	return strings.ToLower(name)
}

// resolve picks the provider and its models, and gives every provider its own address and key.
func (s *Settings) resolve(in Input, flags, env, file *source) error {
	providers := knownProviders(file.providers)
	sources := []*source{flags, env, file}
	for _, from := range sources {
		from.provider = canonical(from.provider)
	}
	s.Provider = cmp.Or(flags.provider, env.provider, file.provider)
	place := s.providerPlace(flags, env)
	if s.Provider == "" {
		s.Provider = infer(in, providers, flags, env, file)
	}
	for _, from := range sources {
		from.provider = cmp.Or(from.provider, s.Provider)
		if from.provider == s.Provider {
			s.Model = cmp.Or(s.Model, from.model)
		}
		s.FallbackModel = cmp.Or(s.FallbackModel, s.qualify(from.fallback, from.provider, providers))
		s.ReviewModel = cmp.Or(s.ReviewModel, s.qualify(from.review, from.provider, providers))
	}
	general := []entry{flags.entry, env.entry}
	stored := append([]entry{file.entry}, file.providers...)
	for _, c := range slices.Concat(general, stored) {
		s.noteSecrets(c)
	}
	var names []string
	for _, provider := range providers {
		names = append(names, provider.Name)
		s.Endpoints = append(s.Endpoints, newEndpoint(in, provider, about(provider, general), about(provider, stored)))
	}
	if s.Provider != "" && !slices.Contains(names, s.Provider) {
		return fmt.Errorf("%s must be one of %s%s", place, strings.Join(names, ", "), Suggest(s.Provider, names))
	}
	return nil
}

// providerPlace says, for an error, where the provider was named.
func (s *Settings) providerPlace(flags, env *source) string {
	switch {
	case flags.provider != "":
		return "`--provider`"
	case env.provider != "":
		return variablePrefix + "PROVIDER"
	}
	return s.File + ": provider"
}

// knownProviders returns the built-in providers, and then those of the file's tables.
func knownProviders(tables []entry) []model.Provider {
	providers := model.Providers()
	for _, table := range tables {
		if isOwnGateway(table) {
			providers = slices.DeleteFunc(providers, func(p model.Provider) bool { return p.Name == table.provider })
		}
		if !slices.ContainsFunc(providers, func(p model.Provider) bool { return p.Name == table.provider }) {
			providers = append(providers, model.Provider{Name: table.provider, Format: model.FormatChat})
		}
	}
	return providers
}

// qualify keeps a bare model name with the provider beside which it was written.
func (s *Settings) qualify(name, owner string, providers []model.Provider) string {
	prefix, _, _ := strings.Cut(name, "/")
	if name == "" || owner == s.Provider || slices.ContainsFunc(providers, func(p model.Provider) bool { return p.Name == prefix }) {
		return name
	}
	return owner + "/" + name
}

// infer finds the provider when none is named. It moves one from the model's name, as in ollama/qwen3.
func infer(in Input, providers []model.Provider, flags, env, file *source) string {
	if address := cmp.Or(flags.url, env.url, file.url); address != "" {
		return cmp.Or(vendorAt(address).Name, compatible)
	}
	usable := usableProviders(in, providers, file.providers)
	key := cmp.Or(env.key, file.key)
	usable = slices.Concat([]string{issuer(env.key)}, usable, []string{issuer(file.key)})
	from := file
	if flags.model != "" {
		from = flags
	} else if env.model != "" {
		from = env
	}
	prefix, name, _ := strings.Cut(from.model, "/")
	i := slices.IndexFunc(providers, func(p model.Provider) bool { return p.Name == strings.ToLower(prefix) })
	if i >= 0 && name != "" && (slices.Contains(usable, providers[i].Name) || !providers[i].NeedsKey || cmp.Or(usable...) == "") {
		from.model = name
		return providers[i].Name
	}
	// A key of unknown make must not be sent to a provider that merely has a variable set.
	if key != "" && issuer(key) == "" || cmp.Or(flags.keyCommand, env.keyCommand, file.keyCommand) != "" {
		env.provider = "unknown"
		file.provider = "unknown"
		return ""
	}
	if file.key != "" {
		file.provider = issuer(file.key)
		return cmp.Or(issuer(env.key), file.provider)
	}
	return cmp.Or(usable...)
}

// usableProviders returns those that have a key, or a table that makes them ready.
// A token comes last, since it is often in the environment for the sake of another program.
func usableProviders(in Input, providers []model.Provider, tables []entry) []string {
	var usable, byToken []string
	for _, provider := range providers {
		own := about(provider, tables)
		e := newEndpoint(in, provider, nil, own)
		switch {
		case len(own) == 0 && strings.Contains(e.KeySource, "_TOKEN"):
			byToken = append(byToken, provider.Name)
		case e.Key != "" || len(own) > 0 && e.Ready() == nil:
			usable = append(usable, provider.Name)
		}
	}
	return append(usable, byToken...)
}

func about(provider model.Provider, entries []entry) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(c entry) bool { return c.provider != provider.Name })
}

// newEndpoint ranks the provider's own variables below the agent's, and above the file unless that gives an address.
func newEndpoint(in Input, provider model.Provider, general, stored []entry) Endpoint {
	e := Endpoint{Provider: provider}
	vendorURL, _ := ParseBaseURL(in.getenv(urlVariable(provider.Name))) // a bad one is another program's concern
	entries := slices.Concat(general, stored)
	var given entry
	for _, c := range entries {
		given.url = cmp.Or(given.url, c.url)
		given.format = cmp.Or(given.format, c.format)
	}
	e.Format = cmp.Or(given.format, e.Format)
	e.BaseURL = forFormat(cmp.Or(given.url, vendorURL, provider.BaseURL, cloudURL(in, provider.Name)), e.Format, provider.BaseURL)
	if e.Format == provider.Format && e.Format != model.FormatChat {
		e.BaseURL = withCloudPath(in, provider.Name, e.BaseURL)
	}
	host := vendorAt(e.BaseURL)
	if host.Name != "" {
		e.KeyVariables = host.KeyVariables
	}
	e.NeedsKey = host.Name != "" || provider.NeedsKey && provider.BaseURL == ""

	vendor := entry{}
	if host.Name == "" || host.Name == provider.Name {
		vendor.url = vendorURL
	}
	for _, variable := range slices.Backward(e.KeyVariables) {
		if key, _ := ParseKey(in.getenv(variable)); key != "" {
			vendor.key = key
			vendor.origin = variable
		}
	}
	place := len(general)
	if slices.ContainsFunc(stored, func(c entry) bool { return c.url != "" }) {
		place = len(entries)
	}
	for _, c := range slices.Insert(entries, place, vendor) {
		e.adopt(c)
	}
	return e
}

// adopt takes the credentials that are still missing, unless they were meant for another address or vendor.
func (e *Endpoint) adopt(c entry) {
	if c.url != "" && hostOf(c.url) != hostOf(e.BaseURL) {
		return
	}
	if !e.hasKey() && c.key != "" && e.Accepts(c.key) == nil {
		e.Key = c.key
		e.KeySource = c.origin
	}
	if !e.hasKey() {
		e.keyCommand = c.keyCommand
	}
	if e.Headers == nil {
		e.Headers = c.headers
	}
}

// forFormat mends the usual slips with the version in an address: one too many, or none for a preset that needs it.
func forFormat(address string, format model.Format, preset string) string {
	parsed, err := url.Parse(address)
	if err != nil || address == "" {
		return address
	}
	switch {
	case format == model.FormatAnthropic:
		parsed.Path = strings.TrimSuffix(parsed.Path, "/v1")
	case format == model.FormatGemini:
		parsed.Path = strings.TrimSuffix(strings.TrimSuffix(parsed.Path, "/v1beta"), "/v1")
	case parsed.Path == "" && preset != "":
		if usual, err := url.Parse(preset); err == nil && (usual.Scheme == "http" || usual.Host == parsed.Host) {
			parsed.Path = usual.Path
		}
	}
	return parsed.String()
}

// urlVariable names the variable from which the vendor's own SDK takes its address. A key beside it is for that address.
func urlVariable(provider string) string {
	switch provider {
	case "anthropic":
		return "ANTHROPIC_BASE_URL"
	case "openai":
		return "OPENAI_BASE_URL"
	case "gemini":
		return "GOOGLE_GEMINI_BASE_URL"
	case "azure":
		return "AZURE_OPENAI_ENDPOINT"
	}
	return ""
}

// vendorAt returns the hosted provider whose service is at the address, if any.
func vendorAt(address string) model.Provider {
	for _, provider := range model.Providers() {
		if provider.NeedsKey && provider.BaseURL != "" && hostOf(provider.BaseURL) == hostOf(address) {
			return provider
		}
	}
	return model.Provider{}
}

func hostOf(address string) string {
	_, rest, _ := strings.Cut(address, "://")
	if end := strings.IndexAny(rest, "/?"); end >= 0 {
		rest = rest[:end]
	}
	return strings.TrimSuffix(rest[strings.LastIndexByte(rest, '@')+1:], ":443")
}

// issuer names the vendor of a key whose start gives that away.
func issuer(key string) string {
	for _, made := range [][2]string{
		{"sk-ant-", "anthropic"}, {"sk-proj-", "openai"}, {"sk-svcacct-", "openai"}, {"AIza", "gemini"},
		{"sk-or-", "openrouter"}, {"gsk_", "groq"}, {"xai-", "xai"},
	} {
		if strings.HasPrefix(key, made[0]) {
			return made[1]
		}
	}
	return ""
}
