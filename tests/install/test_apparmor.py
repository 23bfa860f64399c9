"""The AppArmor profile. Only a parser of version 4 knows its rule."""

import os
import shlex
import subprocess

import pytest

from harness import BUILD

PARSER = os.environ.get("CORDON_APPARMOR_PARSER", "/usr/sbin/apparmor_parser")


def profile(*folder):
    return subprocess.check_output([BUILD / "allow-namespaces", "--print", *folder], text=True)


def test_it_is_for_the_programs_beside_the_script_or_in_a_folder_that_stays_text():
    assert (
        f'"{BUILD.resolve()}/cordon{{,-supervisor,-verify,-oci,-emulator}}" flags=(unconfined)'
        in profile()
    )
    assert r'"/a b/\*\{c\,d\}\"/cordon{' in profile('/a b/*{c,d}"')


@pytest.mark.parametrize("folder", ["/usr/lib/cordon", '/a b/*{c,d}"@[e]'])
def test_the_parser_takes_it(folder):
    parser = shlex.split(PARSER)
    if not os.path.exists(parser[0]) or b"version 3" in subprocess.check_output([*parser, "-V"]):
        pytest.skip("there is no apparmor_parser of version 4")
    subprocess.run(
        [*parser, "--skip-kernel-load", "--skip-cache"], input=profile(folder).encode(), check=True
    )
