"""Writes a result's reports into its folder."""

import os
import threading
from pathlib import Path

from ray_bisect.model.errors import MachineryError
from ray_bisect.model.results import Result
from ray_bisect.report import junit, result_json
from ray_bisect.report.grid import build_grid


def write_reports(result: Result, folder: Path) -> None:
    """Each file is replaced in one step, so a reader or a kill never meets half of one."""
    grid = build_grid(result)
    write_whole(folder / "result.json", result_json.dumps(result, grid).encode())
    write_whole(folder / "junit.xml", junit.to_xml(junit.suites(result, grid)))


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise MachineryError(
            f"Cannot write {path}: {error.strerror}. Make room there, or choose another folder with --out."
        ) from error
