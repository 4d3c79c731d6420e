"""What the evidence says about one range of candidates, and which trials its answer still needs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ray_bisect.search import priors
from ray_bisect.search.branches import Branch, change_is_near, split_off_branches, weigh_branch
from ray_bisect.search.misfit import Misfit, worst_misfit
from ray_bisect.search.posterior import Line, Posterior
from ray_bisect.search.priors import Bools, Floats, Ints
from ray_bisect.search.question import Question
from ray_bisect.search.terrain import Terrain


class Survey:
    """`span` must hold a usable candidate. `between_ends` says that its edges are the user's ends."""

    def __init__(self, question: Question, terrain: Terrain, span: range, *, between_ends: bool) -> None:
        self.question, self.terrain, self.span, self.between_ends = question, terrain, span, between_ends
        self.settings = question.settings
        self.usable: Ints = np.flatnonzero(~terrain.closed[span.start : span.stop]) + span.start
        self.first, self.last = int(self.usable[0]), int(self.usable[-1])
        self.good, self.bad = self._nearest_usable(question.good), self._nearest_usable(question.bad)
        self.anchor = self._nearest_usable(question.start) if self.bad is None else self.bad
        """Where the behaviour is said to be."""

        self._present, self._absent = terrain.present, terrain.absent
        if self.settings.deterministic:
            self._present = np.minimum(terrain.present, 1)
            self._absent = np.minimum(terrain.absent, 1 - self._present)
        self.ever_shown = bool(self._present[self.usable].any())
        self._line, self._branch_indexes = split_off_branches(question.candidates, self.usable)
        self.main = Posterior(self._describe_line())

    def _nearest_usable(self, index: int | None) -> int | None:
        if index is None or not self.terrain.closed[index]:
            return index
        return int(self.usable[np.abs(self.usable - index).argmin()])

    def _describe_line(self) -> Line:
        claims: list[tuple[int, bool]] = []
        if self.between_ends:
            shapes = priors.GOOD_THEN_BAD if self.good == self.first else priors.BAD_THEN_GOOD
        else:
            shapes = priors.OPEN
            for index, has in ((self.anchor, True), (self.good, False)):
                if index is not None:
                    claims.append((int(np.searchsorted(self._line, index, side="right")) - 1, has))
        noise = priors.noise_for(self.settings, ever_shown=self.ever_shown)
        return Line(self._line, self._present[self._line], self._absent[self._line], noise, shapes, claims)

    @cached_property
    def branches(self) -> list[Branch]:
        branches = []
        for parent, members in self._branch_indexes.items():
            indexes = np.array(members, dtype=np.intp)
            claim_differs = (self.good if self.main.best_has[parent] else self.anchor) in members
            likely = claim_differs or change_is_near(self.question.candidates, self.main, parent)
            present, absent = self._present[indexes], self._absent[indexes]
            branches.append(weigh_branch(self.main, parent, indexes, present, absent, likely=likely))
        return branches

    @cached_property
    def misfit(self) -> Misfit | None:
        return worst_misfit(self.main)

    @property
    def fits_no_shape(self) -> bool:
        return self.misfit is not None and self.misfit.probability >= self.settings.confidence

    @cached_property
    def has(self) -> Floats:
        """By candidate, the chance that it has the behaviour. Closed ones lie between their neighbours."""
        has = np.interp(np.arange(self.terrain.size), self._line, self.main.has)
        for parent, branch in zip(self._branch_indexes, self.branches, strict=True):
            # A branch was weighed given its parent's likelier state, so it shares the parent's doubt.
            doubt = abs(float(self.main.best_has[parent]) - self.main.has[parent])
            has[branch.indexes] = (1 - doubt) * branch.has + doubt * (not self.main.best_has[parent])
        return has

    @cached_property
    def best_has(self) -> Bools:
        has = np.zeros(self.terrain.size, dtype=np.bool_)
        has[self._line] = self.main.best_has
        for branch in self.branches:
            has[branch.indexes] = branch.best_has
        return has

    @cached_property
    def changes(self) -> list[tuple[int, int]]:
        """The usable neighbours that differ in the best history."""
        has = self.best_has[self.usable]
        return [
            (int(self.usable[at]), int(self.usable[at + 1])) for at in np.flatnonzero(has[1:] != has[:-1])
        ]

    @cached_property
    def confidence(self) -> float:
        confidence = self.main.best.probability
        for branch in self.branches:
            confidence *= branch.probability
        return confidence

    @cached_property
    def convinced(self) -> bool:
        doubt = (1 - self.settings.confidence) * (priors.DOUBT_SPENT if self.main.best.changes else 1)
        return self.main.best.exact and 1 - self.confidence <= doubt

    @property
    def settled(self) -> bool:
        return self.fits_no_shape or (self.convinced and not self.duties)

    @property
    def witness(self) -> int:
        """The candidate whose clean trials rule out the rates above `min_rate`."""
        return self.last if self.anchor is None else self.anchor

    @property
    def clean_trials_owed(self) -> int:
        if self.ever_shown:
            return 0
        return max(0, self.settings.clean_trials_needed - int(self.terrain.absent[self.witness]))

    @cached_property
    def duties(self) -> list[int]:
        """Trials that the answer needs whatever the odds say, the most pressing first."""
        terrain = self.terrain
        named = (self.question.start if self.question.bad is None else self.question.bad, self.question.good)
        wanted: list[int | None] = [
            index for index in named if index is not None and not terrain.closed[index]
        ]
        wanted += [terrain.probe_for_edge(way) for way in (self.span, self.span[::-1])]
        if self.convinced:
            wanted += [self.anchor, self.good]
            wanted += [side for change in self.changes for side in change]
            wanted += self._successors_of_late_patches()
        duties = [index for index in dict.fromkeys(wanted) if index is not None and not terrain.tried[index]]
        if self.convinced and self.misfit and self.misfit.probability > 1 - self.settings.confidence:
            duties.append(self.misfit.indexes[0])
        if not self.ever_shown and self.has[self.witness] < 0.5:
            duties += [self.witness] * (self.clean_trials_owed - duties.count(self.witness))
        elif self.anchor is not None and self.anchor not in duties and self._yet_to_show(self.anchor):
            duties.append(self.anchor)
        return duties

    def _yet_to_show(self, index: int) -> bool:
        """A candidate said to have the behaviour is tried until it shows it, or is cleared."""
        if self.terrain.present[index] or self.terrain.absent[index] >= self.settings.clean_trials_needed:
            return False
        # Once it has shown elsewhere, that is the better lead, until an answer rests on this one.
        return not self.ever_shown or (self.convinced and bool(self.best_has[index]))

    def _successors_of_late_patches(self) -> list[int]:
        candidates = self.question.candidates
        usable: list[int] = self.usable.tolist()
        successors, owed = [], False
        for index in usable:
            if candidates[index].late_patch:
                owed = owed or bool(self.terrain.tried[index])
            elif owed:
                successors.append(index)
                owed = False
        return successors

    def gains(self, in_flight: Sequence[int]) -> Floats:
        """By candidate, the bits that one more trial is expected to add."""
        places = np.searchsorted(self._line, in_flight).tolist()
        on_line = [
            place
            for place, index in zip(places, in_flight, strict=True)
            if place < len(self._line) and self._line[place] == index
        ]
        gains = np.zeros(self.terrain.size)
        gains[self._line] = self.main.gains(on_line)
        if self.main.best.exact and self.main.best.probability > 0.5:
            for branch in self.branches:
                gains[branch.indexes] = branch.gains / [1 + in_flight.count(each) for each in branch.indexes]
        if self.settings.deterministic:
            gains[self.terrain.tried] = 0
            gains[list(in_flight)] = 0
        return gains * self.terrain.chance_testable
