"""The archive that a repro's files travel in."""

import hashlib
import io
import tarfile
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_KEPT_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool = False


def digest_files(files: Mapping[str, File]) -> str:
    summary = [
        (name, hashlib.sha256(f.content).hexdigest(), f.executable) for name, f in sorted(files.items())
    ]
    return hashlib.sha256(ascii(summary).encode()).hexdigest()


def store(files: Mapping[str, File], folder: Path) -> Path:
    """Writes the archive once, so that an edit during a search cannot reach its later trials."""
    archive = folder / f"{digest_files(files)}.tar"
    with (
        tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial,
        tarfile.open(None, "w", partial) as tar,
    ):
        for name, file in sorted(files.items()):
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(file.content), 0o755 if file.executable else 0o644
            # Ray zips a job's working_dir, and a zip file cannot hold a date before 1980.
            member.mtime = int(time.time())
            tar.addfile(member, io.BytesIO(file.content))
    Path(partial.name).replace(archive)
    for old in folder.iterdir():
        try:
            if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                old.unlink()
        except FileNotFoundError:
            continue
    return archive
