package shell

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// The user's own proxy answers for every host, so that no test leaves the loopback interface.
// It is set here since the process reads the proxy variables once.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "fetched", r.URL) }))
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		_ = os.Setenv(name, proxy.URL)
	}
	_ = os.Setenv("NO_PROXY", "localhost")
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}
