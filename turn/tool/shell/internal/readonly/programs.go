package readonly

import (
	"slices"
	"strings"
)

// program is what is known of one that can be used to look.
type program struct {
	// accepts reports whether it only looks with these arguments. It is nil for a program that isn't known.
	accepts func(arguments []string) bool
	// names returns the names of files that an argument may hold. It is nil if the program opens none.
	names func(argument string) []string
	// searches reports whether it reads the files below a directory.
	searches func(arguments []string) bool
	// followsLinks is set if it follows the links in a directory that it is given.
	followsLinks bool
	// obeysSettings is set if a config file may make it run another program or read elsewhere.
	obeysSettings bool
}

// flags are those with which a program only looks, in GNU's version and in BSD's. None takes a file's name as its value.
type flags struct {
	plain  string // letters
	valued string // letters whose value may follow in the same word
	long   string // names, separated by spaces
}

// accept judges every word that starts with a dash, after "--" too, since that may itself be a flag's value.
func (f flags) accept(arguments []string) bool {
	return !slices.ContainsFunc(arguments, func(argument string) bool { return !f.acceptOne(argument) })
}

func (f flags) acceptOne(argument string) bool {
	if long, isLong := strings.CutPrefix(argument, "--"); isLong {
		name, _, _ := strings.Cut(long, "=")
		return long == "" || isOneOf(name, f.long)
	}
	letters, isFlag := strings.CutPrefix(argument, "-")
	rest := strings.TrimLeft(letters, f.plain+"0123456789")
	return !isFlag || rest == "" || strings.Contains(f.valued, rest[:1])
}

// reader is a program that reads the files that it is given.
func reader(plain, valued, long string) program {
	return program{accepts: flags{plain, valued, long}.accept, names: itself}
}

func itself(argument string) []string { return []string{argument} }

func programFor(name string) program {
	switch name {
	case "echo", "true", "false", "pwd", "basename", "dirname", "tr":
		return program{accepts: func([]string) bool { return true }}
	case "which":
		return reader("a", "", "")
	case "cat":
		return reader("AbeEnstTuv", "", "number number-nonblank show-all squeeze-blank")
	case "head", "tail":
		return reader("qv", "cn", "bytes lines quiet")
	case "wc":
		return reader("clLmw", "", "bytes chars lines words max-line-length")
	case "nl":
		return reader("p", "bnsvw", "")
	case "cut":
		return reader("s", "bcdf", "bytes characters delimiter fields complement only-delimited")
	case "sort":
		return reader("bdfghiMnrsuVz", "kt", "key field-separator numeric-sort human-numeric-sort reverse stable unique version-sort")
	case "ls":
		return reader("aAcCdfFgGhilmnopqrRsStuUvxX", "", "all almost-all color classify directory group-directories-first "+
			"human-readable recursive reverse sort time-style")
	case "stat":
		return reader("ftx", "c", "format printf")
	case "du":
		return reader("abchkmsx", "d", "all apparent-size exclude human-readable max-depth summarize total")
	case "realpath", "readlink":
		return reader("ef", "", "")
	case "cmp":
		return reader("bls", "", "silent")
	case "diff":
		diff := reader("abBciNqsuwy", "CU", "brief color unified context ignore-all-space ignore-space-change side-by-side strip-trailing-cr")
		diff.followsLinks = true
		return diff
	case "uniq":
		return program{accepts: acceptUniq, names: itself}
	case "sed":
		return program{accepts: acceptSed, names: itself}
	case "git":
		return program{accepts: acceptGit, names: gitNames, obeysSettings: true}
	}
	return searcherFor(name)
}

func searcherFor(name string) program {
	const shared = "after-context before-context color context count files-with-matches files-without-match fixed-strings ignore-case " +
		"invert-match line-number line-regexp max-count no-filename no-messages null only-matching quiet regexp text with-filename word-regexp "
	var searcher program
	switch name {
	case "grep", "egrep", "fgrep":
		searcher = reader("abcEFGhHiIlLnoPqrsvwx", "ABCem", shared+"binary-files exclude exclude-dir extended-regexp include perl-regexp recursive")
		searcher.searches = func(arguments []string) bool { return slices.ContainsFunc(arguments, mayRecurse) }
	case "rg":
		searcher = reader("abcFHiIlnNoPqsSuUvwx", "ABCdegmMrtT", shared+"case-sensitive column count-matches files glob heading hidden iglob "+
			"json max-columns max-depth multiline multiline-dotall no-heading no-ignore pcre2 replace smart-case sort stats trim type type-not vimgrep")
		searcher.obeysSettings = true
	case "find":
		searcher = program{accepts: acceptFind, names: itself}
	case "tree":
		// It takes the value of a flag from the next word, and reads on in this one.
		searcher = reader("adfFhiILPs", "", "dirsfirst du filelimit gitignore noreport prune")
	}
	return searcher
}

func mayRecurse(argument string) bool {
	if strings.HasPrefix(argument, "--") {
		return argument == "--recursive"
	}
	return strings.HasPrefix(argument, "-") && strings.Contains(argument, "r")
}

// acceptUniq takes one file at most, and no flag after it, since uniq writes to a second.
func acceptUniq(arguments []string) bool {
	file := slices.IndexFunc(arguments, func(argument string) bool { return strings.Trim(argument, "-") == "" || argument[0] != '-' })
	return flags{plain: "cdiu", long: "count repeated unique ignore-case"}.accept(arguments) && (file < 0 || file == len(arguments)-1)
}

// acceptSed takes only the printing of lines by their numbers, as in sed -n '10,20p;40p'.
func acceptSed(arguments []string) bool {
	return len(arguments) >= 2 && arguments[0] == "-n" && strings.Trim(arguments[1], "0123456789,$+;pq ") == "" &&
		!slices.ContainsFunc(arguments[2:], func(argument string) bool { return strings.HasPrefix(argument, "-") })
}

func acceptFind(arguments []string) bool {
	const primaries = `a and o or not name iname path ipath wholename regex iregex regextype type size empty perm executable newer newermt
		mtime mmin ctime cmin user group maxdepth mindepth depth xdev prune print print0 printf ls quit true false`
	return !slices.ContainsFunc(arguments, func(argument string) bool {
		name, isPrimary := strings.CutPrefix(argument, "-")
		isNumber := strings.IndexAny(name, "0123456789") == 0
		return isPrimary && !isNumber && !isOneOf(name, primaries)
	})
}
