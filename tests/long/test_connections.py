"""As many connections as a gateway takes, and one more."""

import resource

from connected import connected, rule
from harness import wait_for
from mocks import Echo

CAP = 2048
BATCH = 64


def test_the_connection_past_the_cap_is_refused_and_the_others_go_on(space):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with Echo() as echo, connected(space, rule("echo", "echo.test", echo, "port = 7")) as guest:
        for first in range(0, CAP, BATCH):
            assert guest.crowd("echo.test", 7, first, BATCH) == BATCH
        assert guest.exchange("echo.test", 7, "over") == "ECONNREFUSED"
        assert (echo.connections, guest.talk(1, "still")) == (CAP, "still")

        guest.release(0)
        guest.logged("close")
        wait_for(lambda: guest.exchange("echo.test", 7, "room", half_close=True) == "roombye")
        assert str(CAP) in guest.logged("denied", denial="too_many")["reason"].replace(",", "")
