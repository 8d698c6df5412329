package markdown_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/internal/markdown"
)

func TestTextCannotCloseItsSpan(t *testing.T) {
	assert.Equal(t, "`a*b`", markdown.Code("a*b"))
	assert.Equal(t, "`` `a` ``", markdown.Code("`a`"))
	assert.Equal(t, "``` a``b`c ```", markdown.Code("a``b`c"))
	assert.NotContains(t, markdown.Line("a\n\n# b", 100), "\n")
}

func TestTextCannotCloseItsBlock(t *testing.T) {
	assert.Equal(t, "```go\na `b`\n```", markdown.Block("go", "a `b`\n\n"))
	assert.Equal(t, "`````\n````\n`````", markdown.Block("", "````"))
}
