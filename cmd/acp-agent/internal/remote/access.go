package remote

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	minTokenLength = 32

	// A browser can't set Authorization on a WebSocket. It offers these two
	// subprotocols instead, the second followed by the token.
	subprotocol      = "acp"
	tokenSubprotocol = "bearer."
)

// access decides which HTTP requests are let in.
type access struct {
	token   [sha256.Size]byte // a digest, so that comparing doesn't reveal the length
	origins []string
}

func newAccess(token string, origins []string) (access, error) {
	if err := checkToken(token); err != nil {
		return access{}, err
	}
	if len(token) < minTokenLength {
		return access{}, fmt.Errorf("the token in ACP_AGENT_TOKEN needs at least %d characters: make one with `openssl rand -hex 32`", minTokenLength)
	}
	a := access{token: sha256.Sum256([]byte(token))}
	for _, listed := range origins {
		origin := strings.ToLower(strings.TrimSuffix(listed, "/"))
		u, err := url.Parse(origin)
		if err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
			return access{}, fmt.Errorf("allowed_origins: %q isn't an exact origin such as https://editor.example.com", listed)
		}
		// Browsers leave a default port out.
		if u.Scheme == "https" && u.Port() == "443" || u.Scheme == "http" && u.Port() == "80" {
			origin = strings.TrimSuffix(origin, ":"+u.Port())
		}
		a.origins = append(a.origins, origin)
	}
	return a, nil
}

func checkToken(token string) error {
	if token == "" {
		return errors.New("a WebSocket needs a token: set ACP_AGENT_TOKEN to the same secret for the server and its clients")
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the token in ACP_AGENT_TOKEN must be printable ASCII, without spaces or line ends")
	}
	return nil
}

func (a *access) hasToken(r *http.Request) bool {
	digest := sha256.Sum256([]byte(presentedToken(r.Header)))
	return subtle.ConstantTimeCompare(digest[:], a.token[:]) == 1
}

func presentedToken(header http.Header) string {
	if scheme, token, _ := strings.Cut(header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	for offer := range strings.SplitSeq(strings.Join(header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if token, ok := strings.CutPrefix(strings.TrimSpace(offer), tokenSubprotocol); ok {
			return token
		}
	}
	return ""
}

// allowsOrigin makes no exception for the server's own host, which a page can
// take on by DNS rebinding.
func (a *access) allowsOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin == "" || slices.Contains(a.origins, strings.ToLower(origin))
}
