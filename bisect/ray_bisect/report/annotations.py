"""GitHub's workflow commands, which put a matrix's troubles on the page of its run."""

from ray_bisect.model.results import Result
from ray_bisect.report import remarks
from ray_bisect.report.grid import build_grid
from ray_bisect.report.text import one_line

_IN_MESSAGE = {ord("%"): "%25"}
_IN_PROPERTY = _IN_MESSAGE | {ord(":"): "%3A", ord(","): "%2C"}


def annotations(result: Result) -> list[str]:
    troubles = [("ray-bisect", warning) for warning in remarks.warnings(result)]
    for line, cell, message in remarks.red_cells(result, build_grid(result)):
        troubles.append((f"{line.name} on Ray {cell.ray}", message))
    return [
        f"::error title={one_line(title).translate(_IN_PROPERTY)}::{one_line(message).translate(_IN_MESSAGE)}"
        for title, message in troubles
    ]
