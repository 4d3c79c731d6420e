"""A simulated bug, and the searches that the benchmarks run on it. No cluster is started."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ray_bisect.model.findings import ChangeKind
from ray_bisect.search import Belief, Candidate, Evidence, Question

CANDIDATES = 16
GOOD, BAD = 0, CANDIDATES - 1
MOST_TRIALS = 1000
EQUAL_COSTS = (1.0,) * CANDIDATES
QUESTION = Question(tuple(Candidate(str(index)) for index in range(CANDIDATES)), good=GOOD, bad=BAD)

Counts = tuple[int, ...]
NO_TRIALS: Counts = (0,) * CANDIDATES


class Bug:
    """Introduced between the ends. The seeds take each possible culprit in turn."""

    def __init__(self, rate: float, seed: int) -> None:
        self.rate = rate
        self.culprit = 1 + seed % (CANDIDATES - 1)
        self.trials = 0
        self._luck = random.Random(f"{rate} {seed}")

    def shows_on(self, index: int) -> bool:
        self.trials += 1
        return self._luck.random() < self.rate and index >= self.culprit


@dataclass(frozen=True)
class Tally:
    present: Counts = NO_TRIALS
    absent: Counts = NO_TRIALS

    def plus(self, index: int, shown: bool) -> "Tally":
        counts = list(self.present if shown else self.absent)
        counts[index] += 1
        return Tally(tuple(counts), self.absent) if shown else Tally(self.present, tuple(counts))


@lru_cache(maxsize=64)
def belief_after(tally: Tally) -> Belief:
    return Belief(QUESTION, Evidence(tally.present, tally.absent))


def culprit_named(tally: Tally) -> int | None:
    """None for any answer but one introduction, so that every other answer counts as wrong."""
    changes = belief_after(tally).finding("bug").changes
    if len(changes) == 1 and changes[0].kind is ChangeKind.INTRODUCED:
        return int(changes[0].after)
    return None


def print_table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
