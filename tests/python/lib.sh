# shellcheck shell=bash
# Shared by the scripts here: the virtual environment with Inspect and Harbor, in the build cache.
# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"
cd "$checkout" || exit

here=$checkout/tests/python
venv=$cache/python-$(cat "$here"/{requirements,constraints}.txt | sha256sum | cut -c 1-16)

# skip WHAT WHY: says so loudly, and in CI fails.
skip() {
	say "################################################################"
	say "SKIPPED: $1, because $2."
	say "################################################################"
	[[ -z ${CI:-} ]] || die "in CI a skip is a failure"
}

# Harbor needs 3.12, which is also what constraints.txt was made under.
find_new_python() {
	local python
	for python in python3.12 python3.13 python3.14 "$cache/cpython/bin/python3"; do
		"$python" -c 'import ensurepip, sys; print(sys.executable)' 2>/dev/null && return
	done
	command -v micromamba >/dev/null &&
		(step "fetching Python 3.12 from conda-forge" \
			micromamba create -y -p "$cache/cpython" -c conda-forge python=3.12) &&
		echo "$cache/cpython/bin/python3"
}

fill_venv() {
	local python pins=()
	if python=$(find_new_python); then
		pins=(--constraint "$here/constraints.txt")
	else
		python=/usr/bin/python3
	fi
	(step "making a virtual environment" "$python" -m venv --clear "$venv") &&
		(step "installing Inspect and Harbor" "$venv/bin/pip" install --only-binary :all: \
			--requirement "$here/requirements.txt" "${pins[@]}") &&
		touch "$venv/ready"
}

has_harbor() { compgen -G "$venv/lib/*/site-packages/harbor" >/dev/null; }

# Checkouts share the environment, so each keeps its own package's metadata, for the entry point.
install_metadata() {
	local target=$checkout/build/python
	[[ $target -nt $checkout/python/pyproject.toml ]] && return
	rm -rf "$target"
	step "installing cordon-vm" "$venv/bin/pip" install --no-index --no-deps --no-build-isolation \
		--no-compile --target "$target" "$checkout/python"
	rm -r "$target/cordon_vm"
}

# Puts the environment and the built `cordon` on PATH. Fails if the packages cannot be had.
enter_venv() {
	mkdir -p "$cache"
	(
		flock 9
		# One that was made without Harbor is made again once a newer Python is there.
		[[ -e $venv/ready ]] && { has_harbor || ! find_new_python >/dev/null; } || fill_venv || exit
		install_metadata
	) 9>"$cache/python.lock" || return
	export PATH=$venv/bin:$checkout/build:$checkout/build/python/bin:$PATH
	export PYTHONPATH=$checkout/python/src:$checkout/build/python
	export HARBOR_TELEMETRY=0
}
