# shellcheck shell=bash
# Shared by the scripts that install and package.
# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
cd "$checkout" || exit
umask 022
export LC_ALL=C.UTF-8

version() { build/cordon --version | cut -d ' ' -f 2; }

# The files that `make` is asked for, from its own lists.
products() {
	{ MAKEFLAGS='' make --print-data-base --question programs 2>/dev/null || true; } |
		sed -nE 's/^(programs|assets): ([^=]*)$/\2/p' | tr ' ' '\n'
}
