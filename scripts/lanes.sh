# shellcheck shell=bash
# Shared by test and test-long: runs suites two at a time, and all of them whatever fails.
# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
cd "$checkout" || exit

failures=$(mktemp)
trap 'rm -f "$failures"' EXIT

try() { "$@" || echo "$*" >>"$failures"; }

# both FIRST SECOND: runs two functions side by side, printing whole lines. An emulated host uses
# one core, so that is what uses two.
both() {
	(try "$1" </dev/null 2>&1 | sed -u 's/^/[1] /') &
	try "$2" </dev/null 2>&1 | sed -u 's/^/[2] /'
	wait $!
}

# The same, unless they would share this machine's own KVM, on which tests count what is left.
both_apart() {
	if has_hardware_kvm; then
		try "$1"
		try "$2"
	else
		both "$@"
	fi
}

finish() {
	[[ ! -s $failures ]] || die "these failed:"$'\n'"$(cat "$failures")"
}
