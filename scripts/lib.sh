# shellcheck shell=bash
# Shared by the build scripts: messages, progress, and the cache outside the checkout.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${CORDON_BUILD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/cordon/build}
PATH=$PATH:/usr/sbin:/sbin
export checkout

say() { printf '%s\n' "$*" >&2; }

die() {
	say "error: $*"
	exit 1
}

# step LABEL CMD...: runs a long command, with a line of progress every 15 seconds. Its own output
# is shown only if it fails.
step() {
	local label=$1 log ticker status=0 start=$SECONDS
	shift
	log=$(mktemp)
	say "  $label"
	(
		ticks=0
		while sleep 1 && [[ -e $log ]] && kill -0 $$ 2>/dev/null; do
			((++ticks % 15)) || say "    $((SECONDS - start)) s: $(tail -n 1 "$log" | tr -s ' ' | cut -c 1-80)"
		done
	) >/dev/null &
	ticker=$!
	"$@" >"$log" 2>&1 </dev/null || status=$?
	kill "$ticker" 2>/dev/null || true
	((status == 0)) || tail -n 40 "$log" >&2
	rm -f "$log"
	((status == 0)) || die "$label failed"
}

# The version of a package that apt would install; empty if there is none, or no apt.
apt_version() {
	command -v apt-cache >/dev/null || return 0
	LC_ALL=C apt-cache policy "$1" | awk '$1 == "Candidate:" && $2 != "(none)" { print $2; exit }'
}

# unpack_package NAME DIR: fetches a package from the machine's apt sources without installing it.
unpack_package() {
	local download
	download=$(mktemp -d "$2.XXXXXX")
	(cd "$download" && step "downloading $1" apt-get -o APT::Sandbox::User="$(id -un)" download "$1")
	dpkg-deb -x "$download"/*.deb "$2"
	rm -rf "$download"
}

# cached NAME KEY BUILDER DEST: makes DEST hold the files that `BUILDER DIR` leaves in DIR, and runs
# the builder, in a scratch folder, only if the cache has nothing under NAME and KEY.
cached() {
	local entry builder=$3 dest=$4 file
	entry=$cache/$1-$(printf '%s' "$2" | sha256sum | cut -c 1-16)
	mkdir -p "$cache" "$dest"
	(
		flock 9
		[[ -d $entry ]] && exit
		rm -rf "$entry.work"
		mkdir -p "$entry.work/result"
		trap 'rm -rf "$entry.work"' EXIT
		cd "$entry.work" || exit
		"$builder" "$entry.work/result"
		chmod -R a+rX "$entry.work/result"
		mv "$entry.work/result" "$entry"
	) 9>"$cache/$1.lock"
	for file in "$entry"/*; do
		rm -f "$dest/${file##*/}"
		cp --reflink=auto "$file" "$dest/"
	done
}

sha256_of() { sha256sum "$1" | cut -d ' ' -f 1; }

has_hardware_kvm() {
	[[ $(CORDON_EMULATE=0 "$checkout/build/cordon" doctor --json --quick) == *'"name":"kvm","status":"ok"'* ]]
}

# The system's Python, which has the distribution's pytest.
# shellcheck disable=SC2034 # used by the scripts that source this
pytest=(env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 /usr/bin/python3 -B -m pytest)
