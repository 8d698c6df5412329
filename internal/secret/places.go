package secret

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/acpagent/acp-agent/internal/disk"
	"github.com/acpagent/acp-agent/internal/text"
)

// maxFileBytes is how much of a file of settings is searched for credentials.
const maxFileBytes = 1 << 20

// places are files below the home directory, below the one for settings, and where a variable says.
type places struct{ inHome, inConfig, variables string }

// Stores lists the usual files and directories that hold little but credentials, and the histories of shells,
// into which people paste them. The paths are absolute, and need not exist.
func Stores() []string {
	return places{
		inHome: `.ssh .gnupg .netrc _netrc .git-credentials .pgpass .my.cnf .vault-token .password-store .pki
			.local/share/keyrings .local/share/kwalletd Library/Keychains
			.aws .azure .kube .oci .fly .boto .s3cfg .docker/config.json .terraform.d/credentials.tfrc.json
			.pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .composer/auth.json .cache/huggingface/token
			.claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json
			.mozilla .thunderbird snap/firefox snap/chromium
			.var/app/org.mozilla.firefox .var/app/com.google.Chrome .var/app/org.chromium.Chromium .var/app/com.brave.Browser
			.bash_history .zsh_history .zhistory .histfile .sh_history .ash_history .history .bash_sessions .zsh_sessions
			.local/share/fish/fish_history .local/share/atuin .local/share/powershell/PSReadLine
			AppData/Roaming/Microsoft/Windows/PowerShell/PSReadLine
			.python_history .node_repl_history .irb_history .psql_history .mysql_history .sqlite_history .rediscli_history`,
		inConfig: `gh hub glab-cli github-copilot git/credentials gcloud doctl rclone op containers/auth.json composer/auth.json
			mozilla google-chrome google-chrome-beta chromium BraveSoftware microsoft-edge vivaldi opera nushell/history.txt`,
		variables: `GNUPGHOME NETRC GH_CONFIG_DIR KUBECONFIG AWS_SHARED_CREDENTIALS_FILE AZURE_CONFIG_DIR
			CLOUDSDK_CONFIG GOOGLE_APPLICATION_CREDENTIALS HISTFILE`,
	}.list()
}

// Configs lists the files in which package managers and git keep credentials among settings that they can't do without.
// The paths are absolute, and need not exist.
func Configs() []string {
	return places{
		inHome: `.npmrc .yarnrc .yarnrc.yml .bunfig.toml .pip/pip.conf .condarc .cargo/config.toml .cargo/config
			.m2/settings.xml .gradle/gradle.properties .sbt/.credentials .bundle/config .gemrc .nuget/NuGet/NuGet.Config .gitconfig`,
		inConfig:  "pnpm/rc pnpm/auth.ini pip/pip.conf uv/uv.toml pypoetry/auth.toml go/env git/config",
		variables: "NPM_CONFIG_USERCONFIG npm_config_userconfig PIP_CONFIG_FILE UV_CONFIG_FILE",
	}.list()
}

func (p places) list() []string {
	home, _ := os.UserHomeDir() // without one the paths are relative, and are left out
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	var files []string
	for name := range strings.FieldsSeq(p.inHome) {
		files = append(files, filepath.Join(home, name))
	}
	for name := range strings.FieldsSeq(p.inConfig) {
		files = append(files, filepath.Join(config, name))
	}
	for variable := range strings.FieldsSeq(p.variables) {
		files = append(files, filepath.SplitList(os.Getenv(variable))...)
	}
	return slices.DeleteFunc(files, func(file string) bool { return !filepath.IsAbs(file) || file == os.DevNull })
}

// projectConfigs are what a project may have of [Configs], in any of its directories.
var projectConfigs = [...]string{
	".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "pip.conf", "uv.toml", ".pypirc", "gradle.properties",
	"nuget.config", "NuGet.config", "NuGet.Config", ".cargo/config.toml", ".bundle/config", ".mvn/settings.xml", ".git/config",
}

// ConfigsIn lists the configs of package managers and git that a project's directory has.
// Their credentials act for the user, while those of a .env file are for the project's own code.
func ConfigsIn(dir string) (files []string) {
	for _, name := range projectConfigs {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			files = append(files, filepath.Join(dir, name))
		}
	}
	return files
}

// StartsConfig reports whether a directory's entry of this name may be one that [ConfigsIn] lists, or hold one.
func StartsConfig(name string) bool { return configStarts()[name] }

var configStarts = sync.OnceValue(func() map[string]bool {
	starts := map[string]bool{}
	for _, config := range projectConfigs {
		first, _, _ := strings.Cut(config, "/")
		starts[first] = true
	}
	return starts
})

// LeadsToFile reports whether a directory's entry of this name is one to look at for a project's credentials.
func LeadsToFile(name string) bool { return IsSettingsFile(name) || StartsConfig(name) }

// IsForeign reports whether a directory of this name holds what git, dependencies and tests bring along, which isn't the user's.
func IsForeign(name string) bool {
	switch name {
	case ".git", "node_modules", "vendor", "site-packages", "__pycache__", ".cache", "testdata", "fixtures", "__fixtures__":
		return true
	}
	return false
}

// MayNameFile reports whether text may name a .env file or a config. "process.env.HOME" and "os.environ" don't.
func MayNameFile(text string) bool {
	for from := 0; ; {
		i := strings.Index(text[from:], ".env")
		if i < 0 {
			has := func(name string) bool { return strings.Contains(text, name) }
			return has(".dev.vars") || slices.ContainsFunc(projectConfigs[:], has)
		}
		before := text[:from+i]
		from += i + len(".env")
		startsName := before == "" || !unicode.IsLetter(rune(before[len(before)-1]))
		if startsName || from == len(text) || strings.IndexByte(":\" \n", text[from]) >= 0 {
			return true
		}
	}
}

// IsConfig reports whether a path is one that [ConfigsIn] could list.
func IsConfig(path string) bool {
	return slices.ContainsFunc(projectConfigs[:], func(name string) bool { return strings.HasSuffix(filepath.ToSlash(path), "/"+name) })
}

// IsSettingsFile reports whether a project's file of this name may hold credentials for its own code, as .env.local does.
func IsSettingsFile(name string) bool {
	return strings.HasPrefix(name, ".env") || strings.HasSuffix(name, ".env") || name == ".dev.vars"
}

// IsExample reports whether a file of settings is meant for anyone to see, as .env.example is.
func IsExample(name string) bool {
	return slices.ContainsFunc(wordsOf(name), func(word string) bool {
		return isOneOf(word, "example examples demo sample template tpl tmpl dist default defaults schema")
	})
}

// ReadSettings returns the text of a file of settings. One that can't be read, or is a pipe, has none.
func ReadSettings(path string) string {
	data, _, _ := disk.ReadHead(path, maxFileBytes)
	if len(data) == 0 { // as for nearly all the places that are tried before a command
		return ""
	}
	content, _ := text.DecodeSaved(data)
	return content
}
