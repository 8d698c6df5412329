package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/turn"
)

func searchable(t *testing.T) *project {
	t.Helper()
	dir := tempDir(t)
	p := open(t, setup{dir: dir, agent: turn.Agent{Protected: []string{filepath.Join(dir, "keys")}}})
	for name, content := range map[string]string{
		".gitignore": "build/\n", ".git/HEAD": "needle", "build/out.go": "needle", "keys/key.go": "needle",
		"main.go": "one\r\na needle\r\n", "src/a.go": "Needle", "src/a_test.go": "needle", "src/deep/b.ts": "needle",
		"logo.png": "needle\x00\x00\x01",
	} {
		p.put(name, content)
	}
	return p
}

func TestGrepShowsMatchingLinesOfTheFilesThatItMay(t *testing.T) {
	p := searchable(t)
	for want, input := range map[string]args{
		"main.go:2:a needle\nsrc/a_test.go:1:needle\nsrc/deep/b.ts:1:needle":       {"pattern": "needle$"},
		"src/a.go:1:Needle\nsrc/a_test.go:1:needle":                                {"pattern": "(?i)needle", "path": "src", "glob": "*.{go,c}"},
		"src/a.go:1:Needle\nsrc/deep/b.ts:1:needle":                                {"pattern": "eedle", "path": "src", "glob": "!*_test.go"},
		"src/deep/b.ts:1:needle":                                                   {"pattern": "needle", "path": "src", "glob": "src/deep/*"},
		"main.go:1:one":                                                            {"pattern": "^o", "path": "main.go"},
		"build/out.go:1:needle":                                                    {"pattern": "needle", "path": "build"},
		"No matches. Files that git ignores are searched only if path names them.": {"pattern": "haystack"},
	} {
		assert.Equal(t, want, p.ok("grep", input))
		assert.Empty(t, p.session.Questions())
	}
	p.ok("grep", args{"pattern": "a`b", "path": "src", "glob": "*.go"})
	assert.Equal(t, "Search for `` a`b `` in `src` (`*.go`)", p.card().Title)
}

func TestGlobListsTheFilesThatItMay(t *testing.T) {
	p := searchable(t)
	for pattern, want := range map[string]string{
		"**/*.go":             "main.go\nsrc/a.go\nsrc/a_test.go",
		"*":                   ".gitignore\nlogo.png\nmain.go",
		"./src/*/*.{ts,tsx}":  "src/deep/b.ts",
		"src/deep/":           "src/deep/b.ts",
		"src/a.go":            "src/a.go",
		p.path("src/**/b.ts"): "src/deep/b.ts",
		"*.ts":                "No files match. Those that git ignores are left out. Only **/ reaches into subdirectories.",
	} {
		assert.Equal(t, want, p.ok("glob", args{"pattern": pattern}), pattern)
		assert.Empty(t, p.session.Questions())
	}
}

func TestAGlobThatReachesOutsideAsks(t *testing.T) {
	top := tempDir(t)
	put(t, filepath.Join(top, "project/a"), "")
	sibling := put(t, filepath.Join(top, "b.txt"), "")
	p := open(t, setup{dir: filepath.Join(top, "project")})
	assert.Equal(t, sibling, p.ok("glob", args{"pattern": "../*.txt"}))
	assert.Len(t, p.session.Questions(), 1)
}

func TestSearchesAreBoundedAndSaySo(t *testing.T) {
	p := open(t, setup{agent: turn.Agent{Limits: turn.Limits{ResultBytes: 4000}}})
	for i := range 100 {
		p.put(fmt.Sprintf("%s%03d", strings.Repeat("n", 50), i), "x\n")
	}
	for tool, input := range map[string]args{"grep": {"pattern": "x"}, "glob": {"pattern": "*"}} {
		result := p.ok(tool, input)
		assert.Regexp(t, `(?s)^n+000.*the first \d+ of 100 .*Narrow the search.]$`, result)
		assert.NotContains(t, result, "left out")
	}
	p.put("a", strings.Repeat("y\n", 1000))
	assert.Contains(t, p.ok("grep", args{"pattern": "y"}), "a:250:y\n[These are the first 250 of 1000 matching lines.")
}

func TestGlobStartsFromItsPath(t *testing.T) {
	p := searchable(t)
	t.Setenv("HOME", p.path("src"))
	t.Setenv("USERPROFILE", p.path("src"))
	assert.Equal(t, "src/deep/b.ts", p.ok("glob", args{"pattern": "deep/*", "path": "src"}))
	assert.Equal(t, "src/deep/b.ts", p.ok("glob", args{"pattern": "**/*.ts", "path": "~"}))
	assert.Equal(t, "main.go", p.ok("glob", args{"pattern": p.path("*.go"), "path": "src"}))
}

func TestAnIgnoredDirectoryThatIsNamedIsSearched(t *testing.T) {
	p := searchable(t)
	p.put(".venv/.gitignore", "*\n")
	p.put(".venv/lib/pkg/m.py", "needle")
	assert.Equal(t, ".venv/lib/pkg/m.py:1:needle", p.ok("grep", args{"pattern": "needle", "path": ".venv/lib"}))
}

func TestAProtectedDirectoryIsNotPassedOffAsEmpty(t *testing.T) {
	p := searchable(t)
	for tool, input := range map[string]args{"grep": {"pattern": "needle", "path": "keys"}, "glob": {"pattern": "keys/*"}, "read_file": {"path": "keys"}} {
		assert.Contains(t, p.fails(tool, input), "is protected")
	}
}

func TestGrepGivesContextLiteralsAndNames(t *testing.T) {
	p := open(t, setup{})
	p.put("a", "1\nf(x[0])\n3\nF(x[0])\nf(x[0])\n6\n7\n8\nf(x[0])")
	p.put("b", "\xff\xfe1\x00\r\x00\n\x00f\x00(\x00x\x00[\x000\x00]\x00)\x00")
	for want, input := range map[string]args{
		"a-1-1\na:2:f(x[0])\na-3-3\na-4-F(x[0])\na:5:f(x[0])\na-6-6\n--\na-8-8\na:9:f(x[0])\n--\nb-1-1\nb:2:f(x[0])": {"context": 1},
		"a-1-1\na:2:f(x[0])\na-3-3\na:4:F(x[0])\na:5:f(x[0])\na-6-6\na-7-7\na-8-8\na:9:f(x[0])":                      {"context": 3, "ignore_case": true, "path": "a"},
		"a\nb": {"files_only": true},
	} {
		input["pattern"] = "f(x[0])"
		input["literal"] = true
		assert.Equal(t, want, p.ok("grep", input))
	}
}

func TestNoMatchPointsAtTheLikelyCause(t *testing.T) {
	p := open(t, setup{})
	p.put("a.md", "one\n3\u00a0days\ncafe\u0301\nit’s f(x)\n")
	for want, input := range map[string]args{
		"alternatives are written a|b": {"pattern": `one\|two`},
		`a word's edge is \b`:          {"pattern": `\<one\>`},
		"can't span lines":             {"pattern": `one\n3`},
		"set literal":                  {"pattern": "f(x)"},
		"No file there matches":        {"pattern": "one", "glob": "*.go"},
		`a.md:2 would match but for another kind of space or quote, or another Unicode form: "3\u00a0days"`: {"pattern": `\d days`},
		`"cafe\u0301"`: {"pattern": "(?i)CAFÉ"},
		"a.md:4":       {"pattern": "it's", "literal": true},
	} {
		assert.Contains(t, p.ok("grep", input), want)
	}
}

func TestAFolderWithBracketsCanBeNamed(t *testing.T) {
	p := open(t, setup{dir: filepath.Dir(put(t, filepath.Join(tempDir(t), "[work]/x.c"), ""))})
	p.put("app/[slug]/[[...rest]]/page.tsx", "x")
	patterns := []string{"app/[slug]/**", "**/[slug]/*/*.[jt]sx", "**/[[...rest]]/*", p.path("app/**/*.tsx")}
	if !os.IsPathSeparator('\\') {
		patterns = append(patterns, `app/\[slug\]/**`)
	}
	for _, pattern := range patterns {
		assert.Equal(t, "app/[slug]/[[...rest]]/page.tsx", p.ok("glob", args{"pattern": pattern}), pattern)
		assert.Empty(t, p.session.Questions())
	}
	assert.Equal(t, "x.c", p.ok("glob", args{"pattern": "[xy].[ch]"}))
	assert.Contains(t, p.ok("grep", args{"pattern": "x", "glob": "app/[slug]/**"}), "page.tsx:1:x")
}

func TestAMissingPathPointsAtItsNamesakes(t *testing.T) {
	p := searchable(t)
	p.put("other/deep/b.ts", "")
	p.put("c/b.ts", "")
	assert.Contains(t, p.fails("read_file", args{"path": "deep/b.ts"}), "but these do: other/deep/b.ts, src/deep/b.ts, c/b.ts")
	assert.Contains(t, p.fails("edit_file", edit("A.go", "x", "y")), "but src/a.go does")
	assert.Contains(t, p.fails("grep", args{"pattern": "x", "path": "deep"}), "other/deep, src/deep")
	assert.Equal(t, "Error: key.go does not exist", p.fails("read_file", args{"path": "key.go"}))
}

func TestAPathThatLooksTheSameNamesTheFile(t *testing.T) {
	p := open(t, setup{})
	p.put("cafe\u0301/9.15\u202fAM.txt", "one\n")
	assert.Regexp(t, `u202fAM.txt.*\n1\tone\n`, p.read("café/9.15 AM.txt"))
	p.ok("edit_file", edit("café/9.15 AM.txt", "one", "two"))
	p.ok("write_file", write("café/new", "x"))
	assert.Equal(t, "two\n", p.get("cafe\u0301/9.15\u202fAM.txt"))
	assert.Equal(t, "x", p.get("cafe\u0301/new"))
	assert.Contains(t, p.ok("glob", args{"pattern": "**/* AM.txt"}), "AM.txt")
	p.ok("apply_patch", patchOf("*** Update File: cafe\u0301/9.15 AM.txt\n*** Move to: cafe\u0301/9.15 AM.txt\n"))
	assert.Equal(t, "two\n", p.get("cafe\u0301/9.15 AM.txt"))
}

func TestGrepsGlobChoosesAndLeavesOutDirectories(t *testing.T) {
	p := searchable(t)
	const inSource = "src/a_test.go\nsrc/deep/b.ts"
	for glob, want := range map[string]string{
		"!src": "main.go", "!src/": "main.go", "!deep": "main.go\nsrc/a_test.go", "!src/deep": "main.go\nsrc/a_test.go",
		"!main.go/": "main.go\n" + inSource, "src/": inSource, "src/**.ts": "src/deep/b.ts", "**.ts": "src/deep/b.ts",
		"/*.go": "main.go", p.path("src/*.go"): "src/a_test.go",
	} {
		assert.Equal(t, want, p.ok("grep", args{"pattern": "needle", "glob": glob, "files_only": true}), glob)
	}
	assert.Equal(t, "src/deep/b.ts", p.ok("glob", args{"pattern": "**.ts"}))
}

func TestGrepSaysWhatItDidNotSearch(t *testing.T) {
	p := searchable(t)
	assert.Contains(t, p.ok("grep", args{"pattern": "needle", "path": "logo.png"}), "logo.png is a binary file")
	if !os.IsPathSeparator('\\') { // Windows refuses the name itself
		assert.Contains(t, p.fails("grep", args{"pattern": "needle", "path": "src/*.go"}), "give that as glob")
	}

	p = open(t, setup{dir: p.dir, agent: turn.Agent{Protected: []string{p.path("main.go")}}})
	hidden := p.ok("grep", args{"pattern": "needle", "glob": "main.go"})
	assert.Equal(t, p.ok("grep", args{"pattern": "needle", "glob": "absent.go"}), hidden)
	assert.Contains(t, hidden, "may not read")
}

func TestContextThatIsCutSaysSo(t *testing.T) {
	p := open(t, setup{agent: turn.Agent{Limits: turn.Limits{ResultBytes: 4000}}})
	p.put("a", "needle\n"+strings.Repeat(strings.Repeat("x", 200)+"\n", 50))
	assert.Contains(t, p.ok("grep", args{"pattern": "needle", "context": 50}), "no room for the rest of the context")
}

func TestGrepsGlobIgnoresTheDirectoriesAboveTheProject(t *testing.T) {
	dir := filepath.Join(tempDir(t), "src", "project")
	require.NoError(t, os.MkdirAll(dir, 0o700))
	p := open(t, setup{dir: dir})
	p.put("main.go", "needle")
	p.put("src/a.go", "needle")
	for glob, want := range map[string]string{"**/src/**": "src/a.go", "!**/src/**": "main.go", "*/*.go": "src/a.go"} {
		assert.Equal(t, want, p.ok("grep", args{"pattern": "needle", "glob": glob, "files_only": true}), glob)
	}
}
