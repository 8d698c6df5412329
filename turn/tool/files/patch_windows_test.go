package files_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMoveThatChangesOnlyTheCaseIsRefused(t *testing.T) {
	p := open(t, setup{})
	p.put("readme.md", "a\n")
	result := p.fails("apply_patch", patchOf("*** Update File: readme.md\n*** Move to: README.md\n"))
	assert.Contains(t, result, "only the case")
}
