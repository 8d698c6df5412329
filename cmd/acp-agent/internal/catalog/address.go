package catalog

import (
	"errors"
	"net"
	"net/url"
	"strings"
	"sync"

	"github.com/acpagent/acp-agent/turn/model"
)

// ParseBaseURL cleans a provider's address of a trailing slash and of the path of one of its calls.
func ParseBaseURL(text string) (string, error) {
	parsed, err := ParseURL(text)
	if err != nil {
		return "", err
	}
	path := strings.TrimRight(parsed.Path, "/")
	for _, call := range []string{"/chat/completions", "/responses", "/messages", "/models"} {
		path = strings.TrimSuffix(path, call)
	}
	parsed.Path = path
	parsed.Fragment = ""
	return parsed.String(), nil
}

// ParseURL supplies a missing scheme only for this machine, where no key can be overheard.
func ParseURL(text string) (*url.URL, error) {
	if local, err := url.Parse("http://" + text); err == nil && !strings.Contains(text, "://") &&
		(strings.EqualFold(local.Hostname(), "localhost") || net.ParseIP(local.Hostname()).IsLoopback()) {
		text = "http://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("must be an http:// or https:// address")
	}
	parsed.Host = strings.ToLower(parsed.Host)
	return parsed, nil
}

// forFormat corrects the usual slips with the version in an address: one too many, or none for a preset that needs it.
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

// vendors are looked through for each endpoint, whenever the settings are read.
var vendors = sync.OnceValue(model.Providers)

// vendorAt returns the hosted provider whose service is at the address, if any.
func vendorAt(address string) model.Provider {
	for _, provider := range vendors() {
		if provider.NeedsKey && provider.BaseURL != "" && SameHost(provider.BaseURL, address) {
			return provider
		}
	}
	return model.Provider{}
}

// SameHost reports whether two addresses have the same host and port, so that one's key may go to the other.
func SameHost(a, b string) bool { return hostOf(a) == hostOf(b) }

func hostOf(address string) string {
	_, rest, _ := strings.Cut(address, "://")
	if end := strings.IndexAny(rest, "/?"); end >= 0 {
		rest = rest[:end]
	}
	return strings.TrimSuffix(rest[strings.LastIndexByte(rest, '@')+1:], ":443")
}
