"""The one-character marks of a grid. Each can be told from the others without colour."""

from ray_bisect.report.grid import Cell, Reading

MEASURED = {
    Reading.PRESENT: "●",
    Reading.ABSENT: "✓",
    Reading.FLAKY: "◐",
    Reading.UNTESTABLE: "/",
    Reading.ERROR: "E",
    Reading.UNKNOWN: "?",
}
INFERRED = {Reading.PRESENT: "○", Reading.ABSENT: "·"}
RED = "!"
LEGEND = (
    "● present",
    "✓ absent",
    "◐ in some trials",
    "/ untestable",
    "E error",
    "? not run",
    "○ inferred present",
    "· inferred absent",
    "! not as known",
)
AS_ASCII = str.maketrans("●✓◐○·", "X-%x.")


def mark(cell: Cell) -> str:
    if cell.trials or cell.assessment:
        surprise = cell.assessment is not None and cell.assessment.standing.is_surprise
        return MEASURED[cell.reading] + (RED if surprise else "")
    return INFERRED.get(cell.reading, "")


def legend(marks: set[str]) -> list[str]:
    """The entries for the marks that a grid uses."""
    used = "".join(marks)
    return [entry for entry in LEGEND if entry[0] in used]
