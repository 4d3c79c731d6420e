"""A metric's values by candidate, placed for a plot. Heights are percentages, from the bottom."""

from dataclasses import dataclass
from statistics import median

from ray_bisect.model.trials import Trial
from ray_bisect.report.grid import Grid

_MARGIN = 0.08


@dataclass(frozen=True)
class Column:
    dots: tuple[tuple[Trial, float], ...]
    median: float | None


@dataclass(frozen=True)
class Plot:
    low: float
    high: float
    columns: tuple[Column, ...]


def plot(grid: Grid) -> Plot | None:
    cells = grid.lines[0].cells if grid.lines else ()
    values = [value for cell in cells for value in cell.values]
    if not values:
        return None
    # From zero, so that a small shift looks small.
    low, high = min(0, *values), max(0, *values)
    high += (high - low) * _MARGIN or 1

    def height(value: float) -> float:
        return round(100 * (value - low) / (high - low), 1)

    columns = (
        Column(
            tuple((trial, height(trial.value)) for trial in cell.trials if trial.value is not None),
            height(median(cell.values)) if cell.values else None,
        )
        for cell in cells
    )
    return Plot(low, high, tuple(columns))
