"""A behaviour, and what its author has measured of it so far."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Known:
    """Ranges are version specifiers joined by `or` (">=2.37,<2.41 or ==2.50.0"), `all` or `none`."""

    affects: str = "none"
    """Where it is present. A search never reads this."""
    needs: str = "all"
    """Outside this range the scene is untestable."""
    flaky: str = "none"
    """Where it is known to show in only some trials."""
    reported_on: str | None = None
    issue: int | None = None


@dataclass(frozen=True)
class Behaviour:
    name: str
    scene: str
    """The test file that acts it out, relative to the regression's folder."""
    test: str
    """The test in that file that judges it."""
    summary: str = ""
    known: Known = Known()
    has_control: bool = False
