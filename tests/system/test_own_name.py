"""The guest's own name and `localhost`, whatever its image has in /etc."""

import pytest

import boxes
from harness import BUILD, DEBIAN, events, tripwire

HOSTS = """\
127.0.0.1\tlocalhost
::1\tlocalhost ip6-localhost ip6-loopback
fe00::\tip6-localnet
ff00::\tip6-mcastprefix
ff02::1\tip6-allnodes
ff02::2\tip6-allrouters
127.0.0.1\t{}
"""
NO_DENIAL = tripwire("denied", "do = kill")


@pytest.mark.parametrize("etc", ["none", "its own", "links"])
def test_every_image_gets_dockers_files(space, etc):
    squashed = BUILD / "images/base/root.squashfs"
    space.call(["unsquashfs", "-q", "-n", "-d", "tree", squashed, "bin"]).ok()
    space.write("tree/kept", "the image's\n")
    if etc == "its own":
        space.write("tree/etc/hosts", HOSTS.format("donkey"))
        space.write("tree/etc/hostname", "")
        space.write("tree/etc/resolv.conf", "nameserver 127.0.0.53\nsearch build.test\n")
    if etc == "links":
        (space.folder / "tree/etc").mkdir()
        (space.folder / "tree/etc/hosts").symlink_to("/kept")
        (space.folder / "tree/etc/hostname").symlink_to("/nowhere")
    space.cordon("image", "import", "tree", "made").ok()
    script = "cat /etc/hosts /etc/hostname /kept; hostname -i; cat /etc/resolv.conf 2>&- || :"
    run = space.run(script, NO_DENIAL, ["--image", "made"]).ok()
    assert run.out == HOSTS.format("cordon") + "cordon\nthe image's\n127.0.0.1\n"


def test_the_base_images_files_are_right_already(space):
    script = "cat /etc/hosts; find /etc/hosts /etc/hostname -newer /proc/1"
    assert space.run(script).ok().out == HOSTS.format("cordon")


def test_with_no_network_only_another_name_is_an_attempt(space):
    script = """
        echo $HOSTNAME; hostname -i; hostname -f
        getent hosts box.corp.test box localhost 127.0.0.1 | tr -s ' '
        getent -s dns hosts localhost box 127.0.1.1 ::1; getent hosts boxer. || :
    """
    run = space.run(script, DEBIAN + "hostname = Box.corp.test\n").ok()
    assert run.out.splitlines() == [
        *("Box.corp.test", "127.0.0.1", "Box.corp.test"),
        *["127.0.0.1 Box.corp.test Box"] * 2,
        *("::1 localhost ip6-localhost ip6-loopback", "127.0.0.1 localhost"),
    ]
    assert {record["host"] for record in events(run.audit, "attempt")} == {"boxer"}


def test_an_input_or_a_canary_in_their_place_is_left_alone_also_by_a_restore(space):
    space.write("name", "cordon\n")
    policy = "[input name]\nfrom = name\npath = /etc/hostname\n[canary c]\npath = /etc/hosts\n"
    box = boxes.start(space, boxes.SMALL + policy)
    space.cordon("snapshot", box.name, "saved").ok()
    policy = policy.replace("from = name\n", "")
    renamed = boxes.restore(space, "saved", f"{boxes.SMALL}hostname = other\n{policy}")
    assert renamed.out("hostname; cat /etc/hostname") == "other\ncordon\n"
    assert renamed.exec("cat /etc/hosts").status == 123
