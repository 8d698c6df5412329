package web

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/acpagent/acp-agent/internal/netguard"
)

// parseAddress reads a URL, taking https where it has no scheme.
func parseAddress(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, errors.New("url is required")
	}
	if first, _, _ := strings.Cut(text, "/"); !strings.Contains(first, ":") && first != "" {
		text = "https://" + text
	}
	address, err := url.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("url is not a valid http or https URL: %w", errors.Unwrap(err))
	}
	return address, netguard.CheckURL(address)
}
