"""Which candidates can be tried, and how to get round those that cannot."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from ray_bisect.search.priors import Bools, Floats, Ints
from ray_bisect.search.question import Evidence, Question

PROBES_PER_STRETCH = 8
"""An untestable stretch is given up once no hole in it is longer than this fraction of it."""


class Terrain:
    def __init__(self, question: Question, evidence: Evidence) -> None:
        self.size = len(question.candidates)
        if not len(evidence.present) == len(evidence.absent) == self.size:
            raise ValueError(f"the evidence must hold counts for {self.size} candidates")
        self.present: Ints = np.array(evidence.present, dtype=np.intp)
        self.absent: Ints = np.array(evidence.absent, dtype=np.intp)
        self.closed: Bools = np.zeros(self.size, dtype=np.bool_)
        """Untestable, skipped, or presumed untestable."""
        self.closed[list(evidence.untestable | evidence.skipped)] = True
        self.present[self.closed] = self.absent[self.closed] = 0
        self.tried: Bools = self.present + self.absent > 0
        self.refused = sorted(evidence.untestable - evidence.skipped)
        self.presumed = self._presume_untestable()
        self.closed[self.presumed] = True

    def _presume_untestable(self) -> list[int]:
        verdicts_before = np.cumsum(self.tried)
        stretches: dict[int, list[int]] = {}
        for index in self.refused:
            stretches.setdefault(int(verdicts_before[index]), []).append(index)
        presumed: list[int] = []
        for stretch in stretches.values():
            holes = [range(left + 1, right) for left, right in pairwise(stretch)]
            if all(len(hole) * PROBES_PER_STRETCH <= stretch[-1] - stretch[0] + 1 for hole in holes):
                presumed += [index for hole in holes for index in hole if not self.closed[index]]
        return presumed

    @cached_property
    def chance_testable(self) -> Floats:
        """Untestable candidates come in stretches, so the chance falls as one comes near."""
        chance = np.where(self.closed, 0.0, 1.0)
        refused = set(self.refused)
        if not refused:
            return chance
        known = sorted({-1, self.size, *refused, *np.flatnonzero(self.tried).tolist()})
        for left, right in pairwise(known):
            hole = np.arange(left + 1, right)
            if left in refused and right in refused:
                chance[hole] *= np.minimum(hole - left, right - hole) / (2 * self.size)
            elif left in refused or right in refused:
                distance = hole - left if left in refused else right - hole
                chance[hole] *= np.minimum(1, 2 * distance / (right - left))
        return chance

    def probe_for_edge(self, inwards: range) -> int | None:
        """What to try to find the first testable candidate of `inwards`. None once it has a verdict."""
        holes: list[list[int]] = [[]]
        refused = set(self.refused)
        for index in inwards:
            if self.tried[index]:
                break
            if index in refused:
                holes.append([])
            elif not self.closed[index]:
                if len(holes) == 1:
                    return index
                holes[-1].append(index)
        if len(holes) == 2 and holes[1]:
            return holes[1][0]  # A lone untestable candidate is likelier than a stretch.
        widest = max(holes, key=len)
        return widest[len(widest) // 2] if widest else None
