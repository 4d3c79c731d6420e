"""Which trial to run next. One trial informs every belief, and they share one list of candidates."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ray_bisect.search.belief import Belief
from ray_bisect.search.priors import Floats
from ray_bisect.search.shift import ShiftBelief

AnyBelief = Belief | ShiftBelief

_WORTH_A_SLOT = 0.002
"""In bits. Below this, a free slot is better left to the trials in flight."""
_WORTH_FINISHING = 0.1
"""A running trial is dropped once it is worth less than this share of the best one."""


def choose(beliefs: Sequence[AnyBelief], costs: Sequence[float], in_flight: Sequence[int] = ()) -> int | None:
    """The candidate with the most information per second of `costs`.

    With nothing in flight, None means that every belief is settled.
    """
    if owed := _owed(beliefs, in_flight):
        return owed[0]
    gains = _gains(beliefs, in_flight)
    if in_flight:
        gains[gains < _WORTH_A_SLOT] = 0
    if not gains.any():
        return None
    return int((gains / np.maximum(costs, 1e-9)).argmax())


def likely_next(
    beliefs: Sequence[AnyBelief], costs: Sequence[float], in_flight: Sequence[int], count: int
) -> list[int]:
    """Up to `count` different candidates, none in flight, that are likely to be chosen soon."""
    likely: list[int] = []
    for _ in range(count):
        taken = [*in_flight, *likely]
        owed = [index for index in _owed(beliefs, taken) if index not in taken]
        if owed:
            likely.append(owed[0])
            continue
        gains = _gains(beliefs, taken)
        if not gains.any():
            break
        gains[taken] = 0
        if gains.max() < _WORTH_A_SLOT:
            break
        gains[gains < _WORTH_A_SLOT] = 0
        likely.append(int((gains / np.maximum(costs, 1e-9)).argmax()))
    return likely


def still_matters(beliefs: Sequence[AnyBelief], index: int, other_in_flight: Sequence[int]) -> bool:
    """False when the running trial of `index` should be cancelled."""
    if index in _owed(beliefs, other_in_flight):
        return True
    gains = _gains(beliefs, other_in_flight)
    return bool(gains.any() and gains[index] >= _WORTH_FINISHING * gains.max())


def _owed(beliefs: Sequence[AnyBelief], in_flight: Sequence[int]) -> list[int]:
    running = Counter(in_flight)
    return [index for belief in beliefs for index in Counter(belief.duties) - running]


def _gains(beliefs: Sequence[AnyBelief], in_flight: Sequence[int]) -> Floats:
    gains: Floats = np.sum([belief.gains(in_flight) for belief in beliefs] or [np.zeros(1)], axis=0)
    return gains
