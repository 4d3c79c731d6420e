"""The grid for a terminal of any width: headings stack, and then columns wrap into blocks."""

from dataclasses import dataclass
from itertools import groupby

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from ray_bisect.report import marks
from ray_bisect.report.grid import Cell, Grid, Reading
from ray_bisect.report.text import inert, one_line

STYLES = {
    Reading.PRESENT: "red",
    Reading.ABSENT: "green",
    Reading.FLAKY: "yellow",
    Reading.UNTESTABLE: "cyan",
    Reading.ERROR: "magenta",
    Reading.UNKNOWN: "dim",
}


@dataclass(frozen=True)
class TerminalGrid:
    grid: Grid

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = self.grid.reported_columns
        if not columns:
            return
        names = [one_line(line.row.behaviour) for line in self.grid.lines]
        margin = min(max(map(len, names)) + 2, options.max_width // 2)
        room = options.max_width - margin
        headings = {column: [one_line(self.grid.releases[column])] for column in columns}
        if sum(_width(heading) for heading in headings.values()) > room:
            headings = {column: heading[0].split(".", 2) for column, heading in headings.items()}

        lines = [line for block in _blocks(headings, room) for line in (*self._block(block, margin), Text())]
        used = {marks.mark(line.cells[column]) for line in self.grid.lines for column in columns}
        lines.append(Text("   ".join(marks.legend(used)), "dim"))
        for line in lines:
            if options.ascii_only:
                line.plain = line.plain.translate(marks.AS_ASCII)
            line.rstrip()
            yield line if inert(line.plain) == line.plain else Text(inert(line.plain))

    def _block(self, headings: dict[int, list[str]], margin: int) -> list[Text]:
        lines = []
        for level in range(max(map(len, headings.values()))):
            parts = ("".join(parts[level : level + 1]).rjust(_width(parts)) for parts in headings.values())
            lines.append(Text(" " * margin + "".join(parts), "dim"))
        for target, group in groupby(self.grid.lines, key=lambda line: line.row.target):
            lines.append(Text(one_line(target), "bold"))
            for line in group:
                text = Text(f"  {one_line(line.row.behaviour)}")
                text.truncate(margin, overflow="crop", pad=True)
                for column, heading in headings.items():
                    cell = line.cells[column]
                    text.append(" " * (_width(heading) - len(marks.mark(cell))))
                    text.append(marks.mark(cell), _style(cell))
                lines.append(text)
        return lines


def _width(heading: list[str]) -> int:
    return max(2, *map(len, heading)) + 1


def _blocks(headings: dict[int, list[str]], room: int) -> list[dict[int, list[str]]]:
    blocks: list[dict[int, list[str]]] = [{}]
    for column, heading in headings.items():
        if blocks[-1] and sum(map(_width, [*blocks[-1].values(), heading])) > room:
            blocks.append({})
        blocks[-1][column] = heading
    return blocks


def _style(cell: Cell) -> str:
    emphasis = " bold reverse" if cell.is_red else "" if cell.trials else " dim"
    return STYLES[cell.reading] + emphasis
