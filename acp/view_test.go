package acp

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/turn"
)

func TestAViewForgetsOnlySubagentsThatEndedLongAgo(t *testing.T) {
	v := newView(&editor{protocol: protocolV2{}})
	v.noteChild("", turn.Child{ID: "parent", Done: true})
	v.noteChild("parent", turn.Child{ID: "running"})
	v.noteChild("", turn.Child{ID: "has a job", Done: true})
	v.dialect.(*dialectV2).reported["has a job"] = "idle"
	for n := range 2 * maxChildren {
		v.noteChild("", turn.Child{ID: fmt.Sprint(n), Done: true})
	}

	assert.Len(t, v.children, maxChildren)
	for _, kept := range []string{"parent", "running", "has a job", fmt.Sprint(2*maxChildren - 1)} {
		assert.True(t, v.hasChild(kept), kept)
	}
}
