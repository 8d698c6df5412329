package diagnostics

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOfTwoErrorsWithOneMessageTheNewOneIsChosen(t *testing.T) {
	old := problem{path: "a", line: 3, message: "undefined: x", source: "return x"}
	moved := problem{path: "a", line: 4, message: "undefined: x", source: "return x"}
	added := problem{path: "a", line: 3, message: "undefined: x", source: "print(x)"}

	assert.Equal(t, []problem{added}, without([]problem{added, moved}, []problem{old}))
	assert.Empty(t, without([]problem{added}, []problem{old}), "its line was rewritten")
}

func TestTracker(t *testing.T) {
	old := problem{path: "a", message: "old"}
	masking := problem{path: "a", message: "syntax"}
	var errors tracker
	change := func(before, after []problem) []problem {
		errors.inherit(before)
		errors.update(after)
		return errors.take()
	}

	assert.Equal(t, []problem{masking}, change([]problem{old}, []problem{masking}))
	assert.Empty(t, change([]problem{masking}, []problem{masking}), "it is told once")
	assert.Empty(t, change([]problem{masking}, []problem{old}), "the old error was only hidden")
	assert.Empty(t, change([]problem{old}, nil))
	assert.Equal(t, []problem{old}, change(nil, []problem{old}), "it was fixed, and is back")
}

func TestALongReportIsCutAndGivesItsTotal(t *testing.T) {
	var problems []problem
	for i := range 100 {
		problems = append(problems, problem{path: fmt.Sprint("file", i%4), line: i + 1, message: strings.Repeat("long ", 500)})
	}
	lines := strings.Split(report("New:", problems, "."), "\n")

	assert.Len(t, lines, 1+maxShown+1)
	assert.Contains(t, lines[1+maxShownPerFile], "file1:2: long")
	assert.Less(t, len(lines[1]), 2*maxMessageBytes)
	assert.Equal(t, "[80 more, of 100 in all]", lines[len(lines)-1])
}
