package history_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMemoryStoreConforms(t *testing.T) {
	storetest.Run(t, func(*testing.T) history.Store { return history.NewMemoryStore() })
}
