# shellcheck shell=bash
# Bash's completion of cordon, which knows its own commands, flags, sandboxes and images.

_cordon() {
	local line=${COMP_LINE:0:COMP_POINT} word
	local -a words
	# COMP_WORDS is also split at = and :, and $2 is only what follows those. The dot makes a word
	# where none has been begun.
	# shellcheck disable=SC2162 # a backslash quotes here, as it does in the line
	read -a words <<<"$line."
	words[-1]=${words[-1]%.}
	local before=${words[-1]%"$2"}

	COMPREPLY=()
	while IFS=$'\t' read -r word _; do
		if [[ $word == :files ]]; then
			compopt -o filenames
			mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
		else
			COMPREPLY+=("${word#"$before"}")
		fi
	done < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null </dev/null)
	[[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace
}

complete -F _cordon cordon
