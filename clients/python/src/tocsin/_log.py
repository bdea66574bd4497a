"""The part of an attempt's log that no server has stored yet."""


class Log:
    """Keeps at most `limit` bytes: like the server, half from the start and half from the end."""

    def __init__(self, limit: int) -> None:
        self._half = (limit + 1) // 2
        self._written = 0
        self._head = bytearray()
        self._tail = bytearray()

    def __len__(self) -> int:
        return len(self._head) + len(self._tail)

    def write(self, data: bytes) -> None:
        room = max(self._half - self._written, 0)
        self._head += data[:room]
        self._tail += data[max(room, len(data) - self._half) :]
        del self._tail[: max(len(self._tail) - self._half, 0)]
        self._written += len(data)

    def pieces(self, most: int) -> list[tuple[int, bytes]]:
        """Up to `most` bytes from the start, each stretch with its offset.

        They end with a line where they can, since the server masks each stretch by itself.
        """
        (start, head), (tail_start, tail) = self._parts()
        data = bytes(head[:most] + tail[: max(most - len(head), 0)])
        if len(data) < len(self):
            data = data[: data.rfind(b"\n") + 1] or data
        if start + len(head) == tail_start:
            stretches = [(start, data)]
        else:
            stretches = [(start, data[: len(head)]), (tail_start, data[len(head) :])]
        return [it for it in stretches if it[1]]

    def forget(self, end: int) -> None:
        """Drops all before the offset `end`."""
        for offset, part in self._parts():
            del part[: max(end - offset, 0)]

    def _parts(self) -> list[tuple[int, bytearray]]:
        return [
            (min(self._written, self._half) - len(self._head), self._head),
            (self._written - len(self._tail), self._tail),
        ]
