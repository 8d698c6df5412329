//go:build integration

package diagnostics

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
)

// breakage is a project in which main has an error already, and an edit of another file gives it a second.
type breakage struct {
	// optional is set for a server that `make integration` doesn't install.
	optional       bool
	project        map[string]string
	file, old, new string
	want           string
}

func breakages() map[string]breakage {
	return map[string]breakage{
		"gopls": {
			project: map[string]string{
				"go.mod":     "module example.com/cart\n\ngo 1.22\n",
				"main.go":    "package main\n\nimport \"example.com/cart/sum\"\n\nfunc main() { println(sum.Total(), inherited) }\n",
				"sum/sum.go": "package sum\n\nfunc Total() int { return 1 }\n",
			},
			file: "sum/sum.go", old: "Total", new: "All",
			want: "main.go:5:27: undefined: sum.Total",
		},
		"typescript-language-server": {
			project: map[string]string{
				"tsconfig.json": "{}",
				"main.ts":       "import { total } from './sum'\ntotal(inherited)\n",
				"sum.ts":        "export function total(n: number) { return n }\n",
			},
			file: "sum.ts", old: "total", new: "all",
			want: "main.ts:1:10: Module",
		},
		"pyright-langserver": {
			optional: true,
			project:  map[string]string{"main.py": "from sums import total\ntotal(inherited)\n", "sums.py": "def total(n):\n    return n\n"},
			file:     "sums.py", old: "total", new: "every",
			want: "main.py:1:18: ",
		},
		"clangd": {
			optional: true,
			project:  map[string]string{"main.c": "int total(int);\nint old = inherited;\nint main() { return total(1); }\n"},
			file:     "main.c", old: "(int)", new: "(void)",
			want: "main.c:3:27: Too many arguments",
		},
	}
}

func TestRealServersReportWhatAnEditBrokeAndEndWithTheirSession(t *testing.T) {
	for command, b := range breakages() {
		t.Run(command, func(t *testing.T) {
			program, err := exec.LookPath(command)
			if err != nil && b.optional {
				t.Skip(err)
			}
			require.NoError(t, err, "`make integration` installs it")
			// A sandbox shows the home directory, even under /tmp.
			t.Setenv("HOME", filepath.Dir(filepath.Dir(program)))
			mark := fmt.Sprint(os.Getpid(), command)
			t.Setenv("DIAGNOSTICS_TEST_MARK", mark)
			a := startAgent(t, Extension{LanguageServers: On}, b.project)

			a.turn(t, acptest.Call("read_file", fmt.Sprintf(`{"path":%q}`, b.file)))
			assert.Empty(t, processesWith(mark), "it starts at the first change")
			a.turn(t, acptest.Call("edit_file", fmt.Sprintf(`{"path":%q,"old_text":%q,"new_text":%q}`, b.file, b.old, b.new)))

			sent := a.awaitSent(t, b.want)
			assert.NotRegexp(t, `main\.\w+:\d+:\d+: [^\\]*(\\")?inherited`, sent)
			assert.NotEmpty(t, processesWith(mark))
			a.Close()
			assert.Empty(t, processesWith(mark))
		})
	}
}

// processesWith lists the processes that were started with the mark in their environment.
func processesWith(mark string) []string {
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	var found []string
	for _, file := range files {
		environment, _ := os.ReadFile(file) // it may have ended
		if bytes.Contains(environment, []byte("DIAGNOSTICS_TEST_MARK="+mark)) {
			found = append(found, file)
		}
	}
	return found
}
