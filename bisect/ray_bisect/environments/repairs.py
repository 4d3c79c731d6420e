"""What to try when an environment resolves but does not work."""

import dataclasses
import re
from dataclasses import dataclass
from datetime import timedelta

from ray_bisect.environments.resolving import Request, name_of

STEPS_BACK = (7, 30, 90)
"""Days before the release's own."""


@dataclass(frozen=True)
class Repair:
    symptom: str
    """A pattern for the traceback. Releases to come with the same trouble are mended too."""
    requirement: str
    name: str


KNOWN = (
    Repair(r"is not a valid Sentinel", "click<8.3", "click<8.3: with click 8.3 the ray command crashes"),
    Repair(r"No module named 'jinja2'", "jinja2", "jinja2 added: Serve imports it without asking for it"),
    Repair(
        r"No module named 'pkg_resources'",
        "setuptools<81",
        "setuptools<81: newer ones lack pkg_resources",
    ),
)


@dataclass(frozen=True)
class Attempt:
    """A request, and the repairs that make it differ from the first."""

    request: Request
    known: tuple[Repair, ...] = ()
    days_back: int = 0

    @property
    def repaired(self) -> Request:
        return dataclasses.replace(
            self.request,
            as_of=self.request.as_of - timedelta(days=self.days_back),
            mends=tuple(repair.requirement for repair in self.known),
        )

    @property
    def names(self) -> tuple[str, ...]:
        stepped = f"dependencies as of {self.repaired.as_of}: those of the release's day do not work"
        return (*(repair.name for repair in self.known), *([stepped] if self.days_back else []))

    def after(self, traceback: str) -> "Attempt | None":
        """The next thing to try. A package that the user pinned is theirs to choose."""
        theirs = {name_of(package) for package in self.request.packages if "==" in package}
        for repair in KNOWN:
            untried = repair not in self.known and name_of(repair.requirement) not in theirs
            if untried and re.search(repair.symptom, traceback):
                return dataclasses.replace(self, known=(*self.known, repair))
        further = [days for days in STEPS_BACK if days > self.days_back]
        return dataclasses.replace(self, days_back=further[0]) if further else None
