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
        """The first `most` bytes, each stretch with its offset."""
        found = []
        for offset, part in self._parts():
            if data := bytes(part[:most]):
                found.append((offset, data))
                most -= len(data)
        return found

    def forget(self, end: int) -> None:
        """Drops all before the offset `end`."""
        for offset, part in self._parts():
            del part[: max(end - offset, 0)]

    def _parts(self) -> list[tuple[int, bytearray]]:
        return [
            (min(self._written, self._half) - len(self._head), self._head),
            (self._written - len(self._tail), self._tail),
        ]
