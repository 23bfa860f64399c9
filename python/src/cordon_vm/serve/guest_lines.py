"""Lines from a guest, which may never end one."""

from collections.abc import AsyncIterator

from cordon_vm.process import AsyncProcess

from .wire import Refusal


class Lines:
    def __init__(self, limit: int, cut: bool = False) -> None:
        """A line that is longer than `limit` is refused, or with `cut` it is split."""
        self._limit, self._cut, self._rest = limit, cut, bytearray()

    def add(self, data: bytes) -> list[bytes]:
        *whole, last = data.split(b"\n")
        if whole:
            whole[0], self._rest = bytes(self._rest) + whole[0], bytearray()
        self._rest += last
        if len(self._rest) > self._limit:
            if not self._cut:
                raise Refusal(507, f"the guest sent a line of more than {self._limit} bytes")
            whole.append(bytes(self._rest))
            self._rest.clear()
        return whole


async def lines_of(process: AsyncProcess, limit: int, complaint: bytearray) -> AsyncIterator[bytes]:
    """Those of its stdout. The end of its stderr is kept in `complaint`."""
    lines = Lines(limit)
    async for stream, data in process:
        if stream == "stderr":
            complaint[:] = (complaint + data)[-2000:]
            continue
        for line in lines.add(data):
            yield line
