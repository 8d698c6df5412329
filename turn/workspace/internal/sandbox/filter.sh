# This is git's filter for the files that a rule denies reading. Git runs it at the top of a work tree, as
#
#	filter.sh smudge|clean|namesake FILE WORK_TREE...
#
# where the work trees are the project's. It passes a file on whole or fails: an empty one could get committed.
job=$1 file=$2
shift 2

refuse() {
	echo "A rule denies reading $file, so it cannot be copied elsewhere. git archive, at the top, makes a copy without it." >&2
	exit 1
}

# words prints the arguments of the git that has called, from its command on. Git tells a filter nothing of where a file goes.
words() {
	tr '\0' '\n' <"/proc/$PPID/cmdline" | sed -E -e '1d; /^-(C|c|-git-dir|-work-tree)$/{N;d;}; /^-/d' -e :rest -e 'n; b rest'
}

# An archive of a subdirectory knows a file only by the end of its path.
if [ "$job" = namesake ]; then
	[ "$(words | head -n 1)" = archive ] || exec cat
	dir=$(words | sed -n 's/^[^-:][^:]*://p' | head -n 1) # as in HEAD:data
	file=${dir:+${dir%/}/}$GIT_PREFIX$file
	case $(git check-attr sandbox-denied -- "$file") in *': set') refuse ;; esac
	exec cat
fi

if [ "$job" = smudge ]; then
	for tree; do
		[ . -ef "$tree" ] || continue
		# These write to other places: a diff does so for an external program.
		case $(words | tr '\n' ' ') in
		'checkout-index '*--prefix* | 'checkout-index '*--temp* | 'cat-file '* | 'diff '* | 'log '* | 'show '*) refuse ;;
		esac
		set --
	done
	# Elsewhere the file is the project's if a commit that has changed it is. Another project's file of that name is not.
	for tree; do
		git --literal-pathspecs rev-list --ignore-missing --all FETCH_HEAD -- "$file" | (
			unset $(git rev-parse --local-env-vars)
			git -C "$tree" cat-file --batch-check
		) | grep -q ' commit ' && refuse
	done
fi

# The rest is the work of the filter that this one has displaced, such as Git LFS or git-crypt.
git config --name-only --get-regexp '^filter\.' | grep -qv '^filter\.sandbox-' || exec cat
displaced() {
	git -c core.attributesFile=/dev/git/users-attributes check-attr "$@" filter -- "$file" | sed -n '$s/.*: //p'
}
name=$(displaced)
if [ "$job $name" = 'smudge unspecified' ]; then
	# A checkout writes .env before the .gitattributes that comes with it, so ask the commit that brought this content.
	scratch=$(mktemp -d) && cat >"$scratch/content" && exec <"$scratch/content" || exit 1
	blob=$(git hash-object --no-filters "$scratch/content")
	rm "$scratch/content"
	commit=$(git --literal-pathspecs log --all --format=%H --no-patch --no-show-signature --find-object="$blob" -- "$file" | tail -n 1)
	[ -z "$commit" ] || name=$(export GIT_INDEX_FILE="$scratch/index" && git read-tree "$commit" && displaced --cached)
	rm -r "$scratch"
fi
if command=$(git config "filter.$name.$job"); then
	exec sh -c "$(printf '%s\n' "$command" | sed 's/%f/"$1"/g; s/%%/%/g')" sh "$file"
elif git config "filter.$name.process" >/dev/null; then
	echo "A rule denies reading $file, so its filter $name needs a $job command." >&2
	exit 1
fi
exec cat
