package sandbox

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // git names its objects so
	"crypto/sha256"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"strings"

	"github.com/acpagent/acp-agent/internal/paths"
)

// attributesFile is where a command's git finds [Plan.Attributes].
const attributesFile = "/dev/gitattributes"

// setGit gives the command's git a setting. Neither part may hold a single quote.
func (b *builder) setGit(key, value string) {
	b.gitSettings = append(b.gitSettings, "'"+key+"="+value+"'")
}

// setAttribute gives the paths that a pattern of .gitattributes matches an attribute.
func (b *builder) setAttribute(pattern, attribute string) {
	b.plan.Attributes = fmt.Appendln(b.plan.Attributes, quoteForGit(pattern), attribute)
}

// instructGit passes the settings and the attributes on. The latter take the place of the user's own, and so begin with those.
func (b *builder) instructGit() {
	if len(b.plan.Attributes) > 0 {
		b.plan.Attributes = append([]byte(usersAttributes()+"\n"), b.plan.Attributes...)
		b.setGit("core.attributesFile", attributesFile)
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

// checkoutFilter passes a denied file on only into the work tree that the variable %[1]s names,
// or if that has no such file, as when another project is cloned. To pass it on empty could get that committed.
// A denied directory can't be searched, so it may have any file. "git checkout-index" writes elsewhere from the work tree itself.
const checkoutFilter = `f="$%[1]s"/%%f; d=$f; until [ -e "${d:-/}" ]; do d=${d%%%%/*}; done; ` +
	`if { [ "$d" = "$f" ] || [ -d "$d" -a ! -x "$d" ]; } && { [ ! . -ef "$%[1]s" ] || grep -qs checkout-index /proc/$PPID/cmdline; }; then ` +
	`echo "A rule denies reading" %%f", so it cannot be checked out elsewhere. git archive makes a copy without it." >&2; exit 1; fi; cat`

// hideHistory has git take the files that a rule denies reading for binary, and keep them out of archives and of other
// checkouts. No mount covers their committed versions, which "git log -p" and "git grep" would print into any pipe.
func (b *builder) hideHistory() {
	if len(b.policy.DenyRead) == 0 {
		return
	}
	for i, root := range b.policy.Roots {
		top, found := paths.Repository(b.policy.Copy.Locate(root))
		top = b.policy.Copy.Name(top)
		attributes := "-diff export-ignore"
		if found {
			filter := fmt.Sprint("SANDBOX_WORK_TREE_", i)
			attributes += " filter=" + filter
			b.plan.Env = append(b.plan.Env, filter+"="+top)
			b.setGit("filter."+filter+".smudge", fmt.Sprintf(checkoutFilter, filter))
			b.setGit("filter."+filter+".clean", "cat")
			b.setGit("filter."+filter+".required", "true")
		}
		for _, glob := range withoutTails(b.policy.DenyRead) {
			fixed, rest := splitGlob(glob)
			var pattern string
			switch _, anyDepth, isDeep := strings.Cut(rest, "**/"); {
			case found && paths.Within(fixed, top):
				pattern = filepath.Join("/", paths.EscapeGlob(fixed[len(top):]), rest)
			case isDeep && (!filepath.IsAbs(fixed) || paths.Within(root, fixed)):
				pattern = "**/" + anyDepth
			default:
				continue
			}
			for _, plain := range withoutBraces(pattern) {
				b.setAttribute(plain, attributes)
				b.setAttribute(plain+"/**", attributes)
			}
		}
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
	b.setAttribute(paths.EscapeGlob(name[len(b.policy.Copy.Name(top)):]), "filter="+filter)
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
