"""The answer to `bisect compare`: what an upgrade breaks, fixes and leaves alone."""

from dataclasses import dataclass

from ray_bisect.model.upgrades import Effect, effect
from ray_bisect.report.grid import Cell, Grid, Line, Reading, judgements
from ray_bisect.report.text import counted

_TITLES = {
    Effect.BREAKS: "Breaks",
    Effect.FIXES: "Fixes",
    Effect.STAYS: "Stays: present on both",
    Effect.UNSETTLED: "Cannot tell: seen on one side only, but too seldom to rule out luck",
    Effect.UNTESTABLE: "Cannot tell: untestable on one side or both",
    Effect.ERROR: "Cannot tell: the machinery failed",
    Effect.CLEAN: "Seen on neither",
}


@dataclass(frozen=True)
class Group:
    effect: Effect
    title: str
    lines: tuple[Line, ...]


def effect_on(line: Line) -> Effect:
    if any(cell.reading is Reading.UNTESTABLE for cell in line.cells):
        return Effect.UNTESTABLE
    old, new = ([judged.verdict for judged in judgements(cell.trials, cell.behaviour)] for cell in line.cells)
    return effect(old, new)


def groups(grid: Grid) -> list[Group]:
    """The grid has two releases: the one that is left, then the one that is moved to."""
    found = [
        Group(kind, title, tuple(line for line in grid.lines if effect_on(line) is kind))
        for kind, title in _TITLES.items()
    ]
    return [group for group in found if group.lines]


def headline(grid: Grid) -> str:
    effects = [effect_on(line) for line in grid.lines]
    broken, fixed, kept, clean = map(effects.count, (Effect.BREAKS, Effect.FIXES, Effect.STAYS, Effect.CLEAN))
    unknown = len(effects) - broken - fixed - kept - clean
    old, new = grid.releases
    return (
        f"From {old} to {new}: of {counted(len(effects), 'behaviour')}, {broken} broken, {fixed} fixed, "
        f"{kept} still present" + (f", {unknown} unknown" if unknown else "")
    )


def evidence(line: Line) -> str:
    return ", ".join(f"{tally(cell)} on {cell.ray}" for cell in line.cells)


def reason(line: Line) -> str:
    """Why it is present, or else why that cannot be told. The newer side speaks first."""
    return next(
        (cell.reason for cell in line.cells[::-1] if cell.trials and cell.reading.shows is not False), ""
    )


def tally(cell: Cell) -> str:
    return "not run" if cell.reading is Reading.UNKNOWN else cell.tally
