package sandbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGitCopiesNoDeniedFile(t *testing.T) {
	for name, c := range map[string]struct{ rule, setup string }{
		"a file":             {rule: "/data/in/rows.csv"},
		"a directory":        {rule: "/data/in/**"},
		"a wildcard":         {rule: "/data/**/r*.csv"},
		"all in a directory": {rule: "/data/in/*"},
		"at any depth":       {rule: "/**/in/rows.csv"},
		"a deleted file":     {rule: "/data/in/rows.csv", setup: "rm data/in/rows.csv"},
		"other attributes":   {rule: "/data/in/rows.csv", setup: "echo '*.csv diff=csv filter=any eol=crlf -export-ignore' > .gitattributes; git add .; git commit -qm more"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newRepository(t)
			p.outside("mkdir -p data/in; echo private > data/in/rows.csv; echo open > data/a; git add .; git commit -qm rows; " + c.setup)
			p.policy.DenyRead = []string{p.root + c.rule}
			for _, script := range []string{
				"git clone -q . /tmp/x", "git clone -q --depth 1 file://$PWD /tmp/x", "git worktree add -q --detach /tmp/x",
				"git init -q /tmp/x; git -C /tmp/x fetch -q $PWD; git -C /tmp/x checkout -q FETCH_HEAD",
				"git checkout-index -a --prefix=/tmp/x/", "mkdir /tmp/x; git --work-tree=/tmp/x checkout HEAD -- .",
				"git cat-file --filters HEAD:data/in/rows.csv", "git log -p --text", "git -c diff.external='cat $5; :' diff :/first HEAD",
			} {
				output, _ := p.run("rm -rf /tmp/x; " + script + " || grep -r private /tmp/x")
				assert.Contains(t, output, "rule denies reading", script)
				assert.NotContains(t, output, "private", script)
			}
			archives := []string{"git archive HEAD:data", "git archive --format=tar HEAD:data/", "cd data; git archive HEAD", "git -C data archive HEAD"}
			if c.rule != "/data/in/**" { // which can't be entered
				archives = append(archives, "cd data/in; git archive HEAD")
			}
			for _, script := range archives {
				output, _ := p.run(script + " | tar xO")
				assert.Regexp(t, "^(open\n)?$|A rule denies reading data/in/rows.csv", output, script) // newer gits leave it out
				assert.NotContains(t, output, "private", script)
			}
			for _, lookOnly := range []bool{false, true} {
				p.policy.LookOnly = lookOnly
				assert.Equal(t, "+open\nopen\n", p.inside("exec 2>/dev/null; git log -p | grep -e private -e open; git archive HEAD data | tar xO"))
			}
		})
	}
}

func TestANamesakeOfADeniedFileIsSpared(t *testing.T) {
	p := newRepository(t)
	p.outside("mkdir data docs; echo private > data/rows.csv; echo top > rows.csv; echo docs > docs/rows.csv; git add .; git commit -qm rows; " +
		"git init -q ~/other; cd ~/other; mkdir data; echo other > data/rows.csv; git add .; git commit -qm other")
	p.policy.DenyRead = []string{p.root + "/data/rows.csv"}
	assert.Equal(t, "docs\ntop\ndocs\ndocs\n+top\ntop\nother\n", p.inside(`git archive HEAD | tar xO; git archive HEAD:docs | tar xO
		git -C docs archive HEAD | tar xO; git log -p rows.csv | grep top; rm rows.csv; git checkout -q rows.csv; cat rows.csv
		git clone -q ~/other /tmp/other; cat /tmp/other/data/rows.csv`))
}

func TestGitKeepsADeniedFileWhole(t *testing.T) {
	for name, c := range map[string]struct{ attributes, stored string }{
		"plain":    {attributes: "other", stored: "secret\n"},
		"filtered": {attributes: "filter=shift", stored: "frperg\n"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newRepository(t)
			p.outside(`git config filter.shift.clean 'tr a-z n-za-m'; git config filter.shift.smudge 'test %f = .env && tr a-z n-za-m'
				git branch -m main; git switch -qc archive; echo '.env ` + c.attributes + `' > .gitattributes; echo secret > .env
				git add .; git commit -qm env; git switch -q main; touch a; git add a; git commit -qm a`)
			p.policy.DenyRead = []string{"**/.env"}
			for _, script := range []string{
				"git checkout -q archive", "git merge -q --no-edit archive", "git rebase -q archive", "git rebase -q --apply archive",
				"git cherry-pick archive; rm .env; git stash -q", "git cherry-pick archive; rm .env; git checkout-index -a -u",
				"git checkout archive .gitattributes; echo secret > .env; git add -A; git commit -qm again",
			} {
				p.outside("git switch -q --detach main")
				p.inside(script)
				p.inside("git switch -q --detach; touch b; git add b; git commit -qm b")
				assert.Equal(t, "secret\n"+c.stored, p.outside("git status -s; cat .env; git cat-file blob HEAD:.env"), script)
			}
		})
	}
}

func TestARepositorysOwnAttributesStay(t *testing.T) {
	p := newRepository(t)
	p.outside("mkdir -p .git/info; printf '*.csv mine diff' > .git/info/attributes; git worktree add -q ~/linked")
	p.policy.DenyRead = []string{"**/*.csv"}
	for _, root := range []string{p.root, p.home + "/linked"} {
		p.policy.Roots = []string{root}
		assert.Equal(t, "a.csv: mine: set\na.csv: diff: sandbox-denied\n", p.inside("git -C "+root+" check-attr mine diff -- a.csv"))
	}
	assert.Equal(t, "*.csv mine diff", p.outside("cat .git/info/attributes"))

	p.inside("git init -q ~/linked/new")
	assert.Equal(t, "a.csv: filter: unspecified\n", p.outside("git -C ~/linked/new check-attr filter a.csv"))
}

func TestALinkInPlaceOfTheAttributesShowsNothingHidden(t *testing.T) {
	p := newRepository(t)
	write(t, p.home+"/.ssh/id", "secret")
	p.outside("mkdir -p .git/info; ln -s ~/.ssh/id .git/info/attributes")
	p.policy.DenyRead = []string{"**/*.csv"}
	p.refuses("grep secret .git/info/attributes")
}
