//go:build unix

package shell

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAListGetsTheTrapForAnInterrupt(t *testing.T) {
	const deep = 200_000
	for command, trapped := range map[string]bool{
		"make test":  false,
		"echo 'open": false,
		"a; b":       true,
		"a && b":     true,
		strings.Repeat("( ", deep) + "a" + strings.Repeat(" )", deep): true,
	} {
		assert.Equal(t, trapped, strings.HasPrefix(endingAtInterrupt(command), "trap "), "%.20s", command)
	}
}
