//go:build unix

package main_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDoctorSaysWhetherTheCostCapHolds(t *testing.T) {
	t.Parallel()
	w := configured(t)
	assert.NotContains(t, w.cli(0, "doctor").stdout, "max_session_cost")
	assert.Regexp(t, `warn +cost +max_session_cost can't limit .*\n +Add \[prices`, w.cli(0, "doctor", "--max-session-cost", "1").stdout)

	w = newWorld(t)
	w.configure("provider = 'openai'\napi_key = %q\nmodel = 'gpt-4o'\nfallback_model = 'new'\nmax_session_cost = 1", testKey)
	got := w.cli(0, "doctor", "--offline").stdout
	assert.Regexp(t, `ok +cost +max_session_cost limits openai/gpt-4o, at a list price of \$[\d.]+ in`, got)
	assert.Regexp(t, `warn +cost +max_session_cost can't limit openai/new`, got)
}

func TestDoctorNamesTheRemedyForOllamasSmallWindow(t *testing.T) {
	t.Parallel()
	ollama := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/ps" {
			_, _ = io.WriteString(w, `{"models":[{"name":"m:latest","context_length":4096}]}`)
			return
		}
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"ok"},"finish_reason":"stop"}]}`)
	}))
	defer ollama.Close()
	got := newWorld(t).cli(0, "doctor", "--provider", "ollama", "--model", "m", "--base-url", ollama.URL).stdout
	assert.Regexp(t, `warn +window .* 4096 tokens.*OLLAMA_CONTEXT_LENGTH`, got)
}

func TestDoctorShowsWhyTheCommandGaveNoKey(t *testing.T) {
	t.Parallel()
	got := configured(t).cli(1, "doctor", "--api-key-command", "exit 3").stdout
	assert.Regexp(t, `ok +key +from api_key_command`, got)
	assert.Regexp(t, `FAIL +model .*api_key_command failed \(exit status 3\).*\n +Check that api_key_command`, got)
}
