"""The answer on standard output. Every string goes in as `Text`, so none is read as markup."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from ray_bisect.model.findings import Outcome
from ray_bisect.model.results import Result, ResultKind
from ray_bisect.model.upgrades import Effect
from ray_bisect.report import comparison, remarks
from ray_bisect.report.answers import Answer, answers
from ray_bisect.report.exit_status import matrix_status
from ray_bisect.report.grid import Grid, build_grid
from ray_bisect.report.releases import commit_url, comparison_url, in_order
from ray_bisect.report.terminal_grid import STYLES, TerminalGrid
from ray_bisect.report.text import inert, one_line, percent, printable

_OUTCOME_STYLES = {
    Outcome.CHANGED: "bold cyan",
    Outcome.ALWAYS: "bold red",
    Outcome.NEVER: "bold green",
    Outcome.INCONCLUSIVE: "bold yellow",
}
_EFFECT_STYLES = {Effect.BREAKS: "bold red", Effect.FIXES: "bold green", Effect.STAYS: "bold yellow"}


@dataclass(frozen=True)
class _Say:
    """An indented paragraph, without trailing spaces and in characters that the output can encode."""

    text: str
    style: str = ""
    indent: int = 0

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        text = printable(self.text).encode(options.encoding, "backslashreplace").decode(options.encoding)
        for line in Text(text).wrap(console, max(options.max_width - self.indent, 8)):
            yield Segment(" " * self.indent)
            yield Segment(inert(line.plain.rstrip()), console.get_style(self.style or "none"))
            yield Segment.line()


def render(result: Result) -> RenderableType:
    grid = build_grid(result)
    body = {
        ResultKind.SEARCH: _search,
        ResultKind.RUN: _run,
        ResultKind.MATRIX: _matrix,
        ResultKind.COMPARE: _compare,
    }[result.kind]
    return Group(
        *body(result, grid),
        *(_Say(remark) for remark in remarks.remarks(result)),
        *(_Say(warning, "bold yellow") for warning in remarks.warnings(result)),
        _Say(f"{remarks.effort(result)}.", "dim"),
    )


def _search(result: Result, grid: Grid) -> Iterator[RenderableType]:
    if grid.reported:
        yield _evidence(result, grid)
        yield from (_Say(obstacle, "dim") for obstacle in remarks.obstacles(grid))
        yield Text()
    for answer in answers(result, grid):
        yield from _answer(answer)
        yield Text()


def _answer(answer: Answer) -> Iterator[RenderableType]:
    yield _Say(f"{one_line(answer.finding.name)}: {answer.headline}", _OUTCOME_STYLES[answer.finding.outcome])
    yield from (_Say(sentence, "bold yellow", 2) for sentence in answer.false_ends)
    if answer.advice:
        yield _Say(answer.advice, "bold", 2)
    for change in answer.changes:
        yield _Say(change.headline, indent=2)
        if change.url:
            yield _Say(change.url, "underline", 4)
        if change.suspects:
            yield _Say(change.suspects, "yellow", 4)
        yield from (_Say(cause, "bold", 4) for cause in change.causes)
        for commit in change.commits:
            yield _Say(one_line(f"{commit.id[:10]} {commit.subject}"), indent=6)
            if len(change.commits) == 1:
                yield _Say(commit_url(commit.id), "underline", 6)
        if change.dependencies:
            yield _Say(change.dependencies, "dim", 4)
    if answer.possibilities:
        yield _Say("Still possible:", indent=2)
    for possibility in answer.possibilities:
        yield _Say(f"{percent(possibility.probability):>8}  {one_line(possibility.description)}", indent=2)
    yield from (_Say(sentence, indent=2) for sentence in answer.details)


def _evidence(result: Result, grid: Grid) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in [remarks.column(result), *(line.row.behaviour for line in grid.lines)]:
        table.add_column(Text(inert(one_line(heading))), overflow="fold")
    for column in grid.reported_columns:
        row = [Text(one_line(grid.releases[column]))]
        for line in grid.lines:
            cell = line.cells[column]
            row.append(Text(cell.tally if cell.trials else "", STYLES[cell.reading]))
            if cell.change:
                row[-1].append(f" <- {'shifted' if cell.values else cell.change}", "bold")
        table.add_row(*row)
    return table


def _run(result: Result, grid: Grid) -> Iterator[RenderableType]:
    for column in grid.reported_columns:
        cells = [line.cells[column] for line in grid.lines if line.cells[column].trials]
        python = cells[0].trials[0].python
        yield _Say(one_line(f"{result.target} on Ray {grid.releases[column]}, Python {python}"), "bold")
        for cell in cells:
            verdict = cell.tally if len(cell.trials) > 1 or cell.values else cell.reading.value
            yield _Say(f"{one_line(cell.behaviour)}: {verdict}", f"bold {STYLES[cell.reading]}", 2)
            if cell.reason:
                yield _Say(one_line(cell.reason, 1000), indent=4)
        yield Text()


def _matrix(result: Result, grid: Grid) -> Iterator[RenderableType]:
    yield TerminalGrid(grid)
    yield Text()
    style = "bold red" if matrix_status(result, grid) else "bold green"
    yield _Say(f"{remarks.matrix_headline(result, grid)}.", style)
    for line, cell, message in remarks.red_cells(result, grid):
        yield _Say(one_line(line.name), "bold", 2)
        yield _Say(one_line(message, 1000), indent=4)
        if cell.trials and cell.telling_trial.command:
            yield _Say(f"Repeat it: {one_line(cell.telling_trial.command)}", "dim", 4)


def _compare(result: Result, grid: Grid) -> Iterator[RenderableType]:
    for group in comparison.groups(grid):
        yield _Say(group.title, _EFFECT_STYLES.get(group.effect, "bold"))
        for line in group.lines:
            yield _Say(one_line(f"{line.name}: {comparison.evidence(line)}"), indent=2)
            if reason := comparison.reason(line):
                yield _Say(one_line(reason), "dim", 4)
        yield Text()
    yield _Say(f"{comparison.headline(grid)}.", "bold")
    if url := comparison_url(*in_order(grid.releases)):
        yield _Say(url, "underline")
