"""What a search found out about one behaviour. Candidates go by name, such as "2.23.0"."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Outcome(StrEnum):
    CHANGED = "changed"
    ALWAYS = "always"
    NEVER = "never"
    INCONCLUSIVE = "inconclusive"


class ChangeKind(StrEnum):
    INTRODUCED = "introduced"
    FIXED = "fixed"


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    before: str
    after: str
    confidence: float
    untestable: tuple[str, ...] = ()
    """Untestable or skipped candidates between the two: any of them may be the one that did it."""


@dataclass(frozen=True)
class Possibility:
    """An answer that an unfinished search has not ruled out."""

    description: str
    probability: float


@dataclass(frozen=True)
class Finding:
    name: str
    outcome: Outcome
    premise_held: bool | None = None
    """Whether the user's ends were as claimed. None when none were given, or it is not known."""
    safe_from: str | None = None
    """The oldest candidate from which on the behaviour is gone. None when no fix is known."""
    changes: tuple[Change, ...] = ()
    confidence: float = 0.0
    """The probability of the whole answer."""
    first: str | None = None
    last: str | None = None
    """The answer speaks of the candidates from `first` to `last`, and of no others."""
    failure_rate: float | None = None
    """The share of trials that showed the behaviour, on the candidates that have it."""
    notes: tuple[str, ...] = ()
    """Whole sentences for the user: a false end, rates ruled out, why there is no answer."""
    possibilities: tuple[Possibility, ...] = ()
    probability_present: Mapping[str, float] = field(default_factory=dict)
    """For each candidate from `first` to `last`, in order."""
