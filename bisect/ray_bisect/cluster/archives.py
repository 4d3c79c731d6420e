"""Files on their way into and out of containers. What comes out is not trusted."""

import io
import tarfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

_CHUNK = 1 << 16


def pack(source: Path | bytes, destination: str) -> bytes:
    """An archive that, unpacked at the root, puts `source` at `destination`."""

    def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if "__pycache__" in PurePosixPath(member.name).parts:
            return None
        return member.replace(uid=0, gid=0, uname="root", gname="root")

    buffer = io.BytesIO()
    name = destination.lstrip("/")
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        if isinstance(source, bytes):
            member = tarfile.TarInfo(name)
            member.size = len(source)
            archive.addfile(member, io.BytesIO(source))
        else:
            archive.add(source.resolve(), arcname=name, filter=owned_by_root)
    return buffer.getvalue()


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def regular_files(
    chunks: Iterable[bytes], *, read_limit: int
) -> Iterator[tuple[PurePosixPath, int, IO[bytes]]]:
    """Path, size and content of each plain file. Links, devices and paths that climb out are passed over."""
    with tarfile.open(fileobj=io.BufferedReader(_Chunks(chunks)), mode="r|") as archive:
        for member in archive:
            if member.offset_data + member.size > read_limit:
                return
            path = PurePosixPath(member.name)
            if not member.isreg() or path.is_absolute() or ".." in path.parts or "\\" in member.name:
                continue
            if content := archive.extractfile(member):
                yield path, member.size, content


def unpack(
    chunks: Iterable[bytes],
    folder: Path,
    *,
    place: Callable[[PurePosixPath], PurePosixPath | None],
    file_limit: int,
    total_limit: int,
) -> None:
    """Writes the non-empty files that `place` gives a path to. A long one keeps its start and its end."""
    written = 0
    for path, size, content in regular_files(chunks, read_limit=total_limit * 16):
        if not size or (placed := place(path)) is None:
            continue
        kept = _start_and_end(content, size, file_limit)
        # Each file counts for at least a block, so that a million tiny ones meet the limit too.
        written += max(len(kept), 4096)
        if written > total_limit:
            return
        target = folder / placed
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(kept)


def _start_and_end(content: IO[bytes], size: int, limit: int) -> bytes:
    if size <= limit:
        return content.read()
    start = content.read(limit // 2)
    left_out = size - limit
    for offset in range(0, left_out, _CHUNK):
        content.read(min(_CHUNK, left_out - offset))
    return start + f"\n[{left_out} bytes left out]\n".encode() + content.read()
