package mcp

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// ErrNeedsLogin is the failure of a server that wants the user to log in, as [Extension.Login] has them do.
var ErrNeedsLogin = errors.New("it needs the user to log in")

var errUnauthorized = errors.New(`it answered "401 Unauthorized"; check the token in its headers`)

// sendWithToken sends a request with the token of the user's login, if there is one.
// If the server refuses the token before its time, it is refreshed and the request is sent again.
//
// The SDK can do this for streamable HTTP only, and would start a login by itself, in the middle of a call.
func (l *httpLink) sendWithToken(request *http.Request) (*http.Response, error) {
	if l.account == nil || !l.trusts(request.URL) {
		return l.base.RoundTrip(request)
	}
	// A refresh outlasts the request: cut short, it could use up the refresh token and lose the new one.
	token, err := l.account.Token(l.life, "")
	if err != nil {
		return nil, err
	}
	response, err := l.base.RoundTrip(withToken(request, token))
	if err != nil || response.StatusCode != http.StatusUnauthorized || token == "" {
		return response, err
	}
	fresh, err := l.account.Token(l.life, token)
	if err == nil && (fresh == "" || fresh == token) {
		return response, nil
	}
	response.Body.Close()
	if err == nil && request.GetBody != nil {
		request.Body, err = request.GetBody()
	}
	if err != nil {
		return nil, err
	}
	return l.base.RoundTrip(withToken(request, fresh))
}

func withToken(request *http.Request, token string) *http.Request {
	request = request.Clone(request.Context())
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return request
}

// noteStatus keeps what an answer's status says, since the SDK's errors have it only as text.
func (l *httpLink) noteStatus(response *http.Response) {
	status := response.StatusCode
	var lacking []string
	if status == http.StatusForbidden && l.account != nil {
		lacking = lackingScopes(response.Header)
	}
	if len(lacking) > 0 {
		_ = l.account.Demand(l.life, lacking) // failing that, the next login asks for too little, and this happens again
	}
	l.refused.Store(status == http.StatusUnauthorized || len(lacking) > 0)
	l.wrongMethod.Store(status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusBadRequest && l.sse)
}

// lackingScopes returns the scopes that a forbidden request would have needed.
func lackingScopes(header http.Header) []string {
	challenges, _ := oauthex.ParseWWWAuthenticate(header.Values("WWW-Authenticate")) // a malformed one names none
	for _, challenge := range challenges {
		if challenge.Params["error"] == "insufficient_scope" {
			return strings.Fields(challenge.Params["scope"])
		}
	}
	return nil
}

func (l *httpLink) refusal() error {
	switch {
	case !l.refused.Load():
		return nil
	case l.account == nil:
		return errUnauthorized
	}
	return ErrNeedsLogin
}

// challenge makes a request that any server would refuse without a token, and returns how this one says to get one.
func (l *httpLink) challenge(ctx context.Context) ([]string, error) {
	method := http.MethodPost
	body := `{"jsonrpc":"2.0","id":0,"method":"ping"}`
	if l.sse {
		method = http.MethodGet
		body = ""
	}
	request, err := http.NewRequestWithContext(ctx, method, l.endpoint.String(), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := (&http.Client{Transport: l, Timeout: listTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return response.Header.Values("WWW-Authenticate"), nil
}
