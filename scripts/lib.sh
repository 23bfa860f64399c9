# shellcheck shell=bash
# Shared by the build scripts: messages, progress, and the cache outside the checkout.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${CORDON_BUILD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/cordon/build}
PATH=$PATH:/usr/sbin:/sbin
export checkout

# What is built for, as `uname -m` names it. Only a cross build (scripts/arm64.mk) sets CROSS_COMPILE.
cross=${CROSS_COMPILE:-}
machine=${cross%%-*}
machine=${machine:-$(uname -m)}
case $machine in
aarch64) debian_architecture=arm64 ;;
*) debian_architecture=amd64 ;;
esac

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

# In a cross build apt reads the machine's sources into lists of our own, at most a day old, and
# believes that nothing is installed. The machine's own lists, hooks and packages are left alone.
foreign_apt=$cache/apt-$debian_architecture
read_foreign_lists() (
	mkdir -p "$foreign_apt"/{lists,archives}/partial
	exec 9>"$foreign_apt/update.lock"
	flock 9
	[[ -z $(find "$foreign_apt" -maxdepth 1 -name updated -mtime 0) ]] || return 0
	cat >"$foreign_apt/config" <<-END
		#clear APT::Architectures;
		#clear APT::Update;
		#clear DPkg;
		APT::Architecture "$debian_architecture";
		APT::Architectures { "$debian_architecture"; };
		APT::Sandbox::User "$(id -un)";
		Dir::State "$foreign_apt";
		Dir::State::status "/dev/null";
		Dir::Cache "$foreign_apt";
		Dir::Cache::pkgcache "packages.bin";
		Debug::NoLocking "true";
	END
	# shellcheck disable=SC2016 # the inner shell expands it
	step "reading the lists of $debian_architecture packages" \
		sh -c 'apt-get -c "$1" update || true' sh "$foreign_apt/config"
	[[ $(apt-cache -c "$foreign_apt/config" pkgnames libc6-dev) ]] ||
		die "this machine's apt sources have no $debian_architecture packages; add one that has"
	touch "$foreign_apt/updated"
)

# target_apt get|cache ARGUMENT...: apt, for the packages of what is built for.
target_apt() {
	if [[ $cross ]]; then
		read_foreign_lists && "apt-$1" -c "$foreign_apt/config" "${@:2}"
	else
		"apt-$1" "${@:2}"
	fi
}

# The version of a package that apt would install; empty if there is none, or no apt.
apt_version() {
	command -v apt-cache >/dev/null || return 0
	LC_ALL=C target_apt cache policy "$1" | awk '$1 == "Candidate:" && $2 != "(none)" { print $2; exit }'
}

# The distribution's own sources, without third parties'.
distribution_sources() {
	# shellcheck disable=SC2016 # apt expands these
	apt-get indextargets --format '$(ORIGIN) deb $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Identifier: Packages' |
		sed -nE 's/^(Debian|Ubuntu) (deb .* (main|universe))$/\2/p' | while read -r kind uri rest; do
		# Such a URI names a file that lists mirrors, which a new root would lack.
		[[ $uri != mirror+file:* ]] || uri=$(awk '!/^#/ && NF { print $1; exit }' "$(realpath -ms "${uri#mirror+file:}")")
		echo "$kind $uri $rest"
	done | sort -u
}

# unpack_package NAME DIR: fetches a package from the machine's apt sources without installing it.
unpack_package() {
	local download
	download=$(mktemp -d "$2.XXXXXX")
	(cd "$download" && step "downloading $1" target_apt get -o APT::Sandbox::User="$(id -un)" download "$1")
	dpkg-deb -x "$download"/*.deb "$2"
	rm -rf "$download"
}

# unpack_debian_13 PACKAGES DIR: those, parted by commas, and all that they depend on. None is installed.
unpack_debian_13() {
	local uri proxy=
	uri=$(distribution_sources | awk '$3 !~ /-/ { print $2; exit }')
	eval "$(apt-config shell proxy Acquire::http::Proxy)"
	http_proxy=${proxy:-${http_proxy:-}} step "fetching Debian 13's $1" mmdebstrap --variant=extract \
		--include="$1" trixie "$2" "deb $uri trixie main"
}

# cache_entry NAME KEY BUILDER: sets $entry to a folder with what `BUILDER DIR` leaves in DIR, and
# runs the builder, in a scratch folder, only if the cache has nothing under NAME and KEY.
cache_entry() {
	local name=$1${cross:+-$debian_architecture} builder=$3
	entry=$cache/$name-$(printf '%s' "$2" | sha256sum | cut -c 1-16)
	mkdir -p "$cache"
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
	) 9>"$cache/$name.lock"
}

# unpack_system DIR PACKAGE...: in a cross build, unpacks packages and all that they depend on as a
# root. Their scripts are not run, since this machine cannot run what those call.
unpack_system() {
	local root=$1 package folder link
	shift
	mkdir -p debs/partial
	step "downloading $debian_architecture packages" target_apt get -o Dir::Cache::archives="$PWD/debs" \
		install --yes --download-only --no-install-recommends "$@"
	for folder in bin lib sbin; do
		mkdir -p "$root/usr/$folder"
		ln -s "usr/$folder" "$root/$folder"
	done
	for package in debs/*.deb; do
		dpkg-deb --fsys-tarfile "$package" | tar -x -C "$root" --keep-directory-symlink --no-same-owner \
			--exclude=./usr/share/{man,locale,info}
	done
	find "$root/usr/lib" -name '*.so' -lname '/*' | while read -r link; do
		ln -sfr "$root$(readlink "$link")" "$link"
	done
	[[ ! -e $root/usr/bin/mawk ]] || ln -s mawk "$root/usr/bin/awk"
	# Bytecode is the same on every architecture, and a software CPU is slow to make it.
	step "compiling Python's library" /usr/bin/python3 -m compileall -q -s "$root" -p / \
		-x '/tests?/' "$root"/usr/lib/python3*
}

# cached NAME KEY BUILDER DEST: the same, and copies the entry's files to DEST.
cached() {
	local entry dest=$4 file
	cache_entry "$@"
	mkdir -p "$dest"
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
