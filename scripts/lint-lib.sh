# shellcheck shell=bash
# Shared by lint and format: the files to look at, and the Python tools.
# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
cd "$checkout" || exit

mapfile -t c_files < <(find vmm guest firmware tests -name '*.[ch]' | sort)
export c_files

python_tools=(ruff==0.14.10 mypy==1.19.1)
tools=$cache/lint-$(printf '%s' "${python_tools[*]}" | sha256sum | cut -c 1-16)
if [[ ! -x $tools/bin/mypy ]]; then
	step "making a virtual environment" /usr/bin/python3 -m venv --clear "$tools"
	step "installing ${python_tools[*]}" "$tools/bin/pip" install "${python_tools[@]}"
fi
PATH=$tools/bin:$PATH
