package doctor

import (
	"context"
	"net/http/httptrace"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/catalog"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
)

func TestAnOldTableOfPricesIsWarnedOf(t *testing.T) {
	made := time.Date(2026, time.December, 21, 0, 0, 0, 0, time.UTC)
	assert.Equal(t, finding{passed, "from the built-in table of 2026-12-21", ""}, checkTable(made, made.AddDate(0, 0, 90)))
	old := checkTable(made, made.AddDate(0, 0, 91))
	assert.Equal(t, warned, old.grade)
	assert.Contains(t, old.text, "91 days old")
}

// reached is a model whose call connects to each of these addresses in turn.
type reached struct {
	catalog.Client
	addresses []string
}

func (r reached) Info() turn.ModelInfo { return turn.ModelInfo{Provider: "llama.cpp", Name: "m"} }

func (r reached) Prepare(turn.Request) (turn.Call, error) { return turn.Call{Send: r.send}, nil }

func (r reached) send(ctx context.Context, _ func(turn.Delta)) (turn.Response, error) {
	for _, address := range r.addresses {
		httptrace.ContextClientTrace(ctx).GetConn(address)
	}
	return turn.Response{}, nil
}

func TestLlamaCppIsNamedAtThePortWhereItAnswers(t *testing.T) {
	llama, _ := model.Lookup("llama.cpp")
	c := &checkup{Options: Options{Settings: &config.Settings{}}}
	c.Settings.Provider, c.Settings.Model, c.Settings.Endpoints = llama.Name, "m", []catalog.Endpoint{{Provider: llama}}
	assert.Equal(t, "none is set for llama.cpp", c.checkKey().text)
	answer, _ := c.checkModel(t.Context(), reached{addresses: []string{"localhost:9931", "localhost:8080"}}, nil)
	assert.Equal(t, "llama.cpp/m answers at localhost:8080", answer.text)

	c.Settings.Endpoints[0].BaseURL = "http://localhost:7000/v1"
	assert.Equal(t, "none is set for llama.cpp at http://localhost:7000/v1", c.checkKey().text)
}
