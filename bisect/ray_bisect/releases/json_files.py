"""Small cache files that are whole or absent, whatever happens to their writer."""

import contextlib
import uuid
from pathlib import Path
from typing import TypeVar

import msgspec

from ray_bisect.model.errors import MachineryError

T = TypeVar("T")


def read_json(path: Path, kind: type[T]) -> T | None:
    """None when the file is missing or damaged: either way it must be made again."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def write_json(path: Path, value: object) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        draft.write_bytes(msgspec.json.encode(value))
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise MachineryError(
            f"Cannot write {path}: {error.strerror}. Free some space with `bisect clean`, or move "
            "RAY_BISECT_HOME."
        ) from error
