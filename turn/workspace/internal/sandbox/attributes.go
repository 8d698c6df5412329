package sandbox

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // git names its objects so
	"crypto/sha256"
	_ "embed"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/internal/paths"
)

// gitFiles is where a command's git finds [Plan.GitFiles]. filter.sh names it too.
const gitFiles = "/dev/git/"

// gitFile is a file below [gitFiles].
type gitFile struct {
	Name    string
	Content []byte
}

// giveGit makes a file for the command's git, and returns its path.
func (b *builder) giveGit(name, content string) string {
	b.plan.GitFiles = append(b.plan.GitFiles, gitFile{Name: name, Content: []byte(content)})
	return gitFiles + name
}

// setGit gives the command's git a setting. Neither part may hold a single quote.
func (b *builder) setGit(key, value string) {
	b.gitSettings = append(b.gitSettings, "'"+key+"="+value+"'")
}

// attributeLine gives an attribute to the paths that a pattern of .gitattributes matches.
func attributeLine(pattern, attribute string) string {
	return quoteForGit(pattern) + " " + attribute + "\n"
}

// attributeTree is [attributeLine] for those paths and all below them.
func attributeTree(pattern, attribute string) string {
	return attributeLine(pattern, attribute) + attributeLine(pattern+"/**", attribute)
}

// instructGit passes the settings and the attributes on. The latter take the place of the user's own, and so include those.
func (b *builder) instructGit() {
	namesakes, denials := b.hideHistory()
	if b.attributes != "" || denials != "" {
		users := usersAttributes() + "\n" + b.attributes
		b.giveGit("users-attributes", users)
		b.setGit("core.attributesFile", b.giveGit("attributes", namesakes+users+denials))
	}
	if len(b.gitSettings) > 0 {
		b.plan.Env = append(b.plan.Env, "GIT_CONFIG_PARAMETERS="+strings.Join(b.gitSettings, " "))
	}
}

func usersAttributes() string {
	home, _ := os.UserHomeDir()
	dir := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config") + "/git"
	file, _ := configValue(readSmallFile(home+"/.gitconfig")+"\n"+readSmallFile(dir+"/config"), "attributesFile")
	if rest, found := strings.CutPrefix(file, "~/"); found {
		file = home + "/" + rest
	}
	return readSmallFile(cmp.Or(file, dir+"/attributes"))
}

//go:embed filter.sh
var filterScript string

// deniedMacro stands for all the attributes of a denied file. Only the file that replaces the user's own defines it. So a
// line with it does nothing outside the sandbox, and filter.sh can ask git which filter the file would have without it.
const deniedMacro = "sandbox-denied"

// namesakeFilter is for a path that is a denied file's only in the archive of a subdirectory. It displaces no other filter.
const namesakeFilter = "filter=sandbox-namesake"

// hideHistory has git take the files that a rule denies reading for binary, and keep them out of archives and of other
// checkouts. No mount covers their committed versions, which "git log -p" and "git grep" would print into any pipe.
//
// A project's .gitattributes outranks the user's, so the denials also go into info/attributes, which outranks both: in the roots'
// repositories, and by a template in each that the command makes. It returns the lines to put before and after the user's.
func (b *builder) hideHistory() (namesakes, denials string) {
	if len(b.policy.DenyRead) == 0 {
		return "", ""
	}
	var workTrees, arguments []string
	var ends, whole strings.Builder
	for _, root := range b.policy.Roots {
		top, found := paths.Repository(b.policy.Copy.Locate(root))
		name := b.policy.Copy.Name(top)
		if found && !slices.Contains(workTrees, top) {
			variable := fmt.Sprint("SANDBOX_WORK_TREE_", len(workTrees))
			b.plan.Env = append(b.plan.Env, variable+"="+name)
			workTrees, arguments = append(workTrees, top), append(arguments, `"$`+variable+`"`)
		}
		for _, glob := range withoutTails(b.policy.DenyRead) {
			fixed, rest := splitGlob(glob)
			var pattern string
			switch _, anyDepth, isDeep := strings.Cut(rest, "**/"); {
			case found && paths.Within(fixed, name):
				pattern = filepath.Join("/", paths.EscapeGlob(fixed[len(name):]), rest)
			case isDeep && (!filepath.IsAbs(fixed) || paths.Within(root, fixed)):
				pattern = "**/" + anyDepth
			default:
				continue
			}
			for _, plain := range withoutBraces(pattern) {
				whole.WriteString(attributeTree(plain, deniedMacro))
				ends.WriteString(namesakeLines(plain))
			}
			if filepath.Base(glob) != "*" {
				continue
			}
			// The names that it matches now stand for an end that would match all.
			for _, m := range b.plan.Mounts {
				if file := string(m.Path); m.Kind == denied && matchesAny([]string{glob}, file) {
					ends.WriteString(attributeTree("/"+paths.EscapeGlob(filepath.Base(file)), namesakeFilter))
				}
			}
		}
	}
	denials = whole.String()
	if denials == "" {
		return "", ""
	}

	for _, top := range workTrees {
		b.extendInfoAttributes(top, denials)
	}
	b.setGit("init.templateDir", gitFiles+"template")
	b.giveGit("template/info/attributes", denials)
	b.giveGit("template/info/exclude", "") // programs expect this, and a directory for hooks
	b.giveGit("template/hooks/none.sample", "")

	script := b.giveGit("filter.sh", filterScript)
	run := func(job string) string {
		return fmt.Sprintf("exec sh %s %s %%f %s", script, job, strings.Join(arguments, " "))
	}
	b.setGit("filter.sandbox-denied.smudge", run("smudge"))
	b.setGit("filter.sandbox-denied.clean", run("clean"))
	b.setGit("filter.sandbox-denied.required", "true")
	b.setGit("filter.sandbox-namesake.smudge", run("namesake"))
	b.setGit("filter.sandbox-namesake.clean", "cat")
	b.setGit("filter.sandbox-namesake.required", "true")
	b.setGit("diff.sandbox-denied.binary", "true")
	// --text overrides that. But git compiles this pattern just before it prints a file's lines, and stops at the open bracket.
	b.setGit("diff.sandbox-denied.xfuncname", "(a rule denies reading a file of this diff, so leave out --text")
	return ends.String(), "[attr]" + deniedMacro + " diff=sandbox-denied filter=sandbox-denied export-ignore\n" + denials
}

// namesakeLines have filter.sh judge what is left of a pattern in each directory on its way, where an archive may start.
// They leave out an end that every name matches, for which git would run the filter on all files.
func namesakeLines(pattern string) (lines string) {
	for {
		_, pattern, _ = strings.Cut(strings.TrimPrefix(pattern, "/"), "/")
		if strings.Trim(pattern, "*/") == "" {
			return lines
		}
		lines += attributeTree("/"+pattern, namesakeFilter)
	}
}

// extendInfoAttributes shows the info/attributes of a work tree's repository with more lines. A missing one is created empty.
// It follows no link, which a command could have left to bring a hidden file into view.
func (b *builder) extendInfoAttributes(workTree, lines string) {
	dir, found := gitDirOf(workTree, nil)
	name := b.policy.Copy.Name(dir) + "/info/attributes"
	target, steps := b.resolve(name)
	if !found || target != name || paths.Within(name, b.guarded...) || covers(b.policy.DenyRead, name) {
		return
	}
	file := b.policy.Copy.Locate(name)
	if !exists(file) {
		_ = makeFile(file) // without it, the lines hold where no .gitattributes overrides them
	}
	if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && info.Size() <= maxSmallFileBytes {
		content := []byte(readSmallFile(file) + "\n" + lines)
		b.plan.Mounts = append(b.plan.Mounts, mount{Path: rawPath(name), Kind: stripped, Content: content})
		b.pin(steps)
	}
}

// maxAlternatives is far more than the braces of a rule spell out.
const maxAlternatives = 1000

// withoutBraces spells out the alternatives of a glob, since git's patterns have none.
func withoutBraces(glob string) []string {
	globs := []string{glob}
	for i := 0; i < len(globs) && len(globs) < maxAlternatives; {
		open, end := -1, -1
		for at := 0; at < len(globs[i]) && end < 0; at++ {
			switch c := globs[i][at]; {
			case c == '\\':
				at++
			case c == '{':
				open = at
			case c == '}' && open >= 0:
				end = at
			}
		}
		if end < 0 {
			i++
			continue
		}
		whole := globs[i]
		globs = append(globs[:i], globs[i+1:]...)
		for choice := range strings.SplitSeq(whole[open+1:end], ",") {
			globs = append(globs, whole[:open]+choice+whole[end+1:])
		}
	}
	return globs
}

// showUnchanged returns the content to show for a stripped config, and has git see the real one in its place if
// the repository has that already. A config that is as it was committed then stays out of diffs, commits and stashes.
func (b *builder) showUnchanged(name string, config StrippedConfig) string {
	top, found := paths.Repository(b.policy.Copy.Locate(filepath.Dir(name)))
	if !found || paths.Controls(name) || !paths.Within(name, projectDirs(b.policy.Roots)...) {
		return config.content
	}
	sum := objectHash(top + "/.git")
	fmt.Fprintf(sum, "blob %d\x00%s", len(config.original), config.original)
	filter := fmt.Sprintf("sandbox-%x", sum.Sum(nil))
	b.setGit("filter."+filter+".clean", fmt.Sprintf("git cat-file blob %x 2>/dev/null || cat", sum.Sum(nil)))
	b.attributes += attributeLine(paths.EscapeGlob(name[len(b.policy.Copy.Name(top)):]), "filter="+filter)
	// Git takes a file of another size for changed, without a look at it.
	return config.content + strings.Repeat("\n", max(len(config.original)-len(config.content), 0))
}

// objectHash returns the hash by which a git directory names its objects.
func objectHash(gitDir string) hash.Hash {
	if format, _ := configValue(readSmallFile(gitDir+"/config"), "objectFormat"); format == "sha256" {
		return sha256.New()
	}
	return sha1.New() //nolint:gosec // git names its objects so
}
