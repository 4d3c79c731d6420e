"""The difference of two means, with an interval that stays valid however often it is looked at.

An ordinary t interval, checked after every trial until it excludes zero, would find a shift in any noise.
This one inverts the Bayes factor of a two-sample t test with a normal prior on the effect. By Ville's
inequality, that factor ever passes 1 / doubt with a chance of at most `doubt`.
"""

import math
from collections.abc import Sequence
from statistics import fmean

_PRIOR_PRECISION = 0.1
"""Quickest for shifts of about three standard deviations. Any value is valid."""


def difference(first: Sequence[float], second: Sequence[float], doubt: float) -> tuple[float, float]:
    """The second mean less the first, and the radius of its interval: infinite while there is too little."""
    estimate, freedom = fmean(second) - fmean(first), len(first) + len(second) - 2
    weight = len(first) * len(second) / (len(first) + len(second))
    shrink = _PRIOR_PRECISION / (weight + _PRIOR_PRECISION)
    bound = (doubt**2 * shrink) ** (1 / (freedom + 1))
    if bound <= shrink:
        return estimate, math.inf
    squares = _squares(first) + _squares(second)
    return estimate, math.sqrt((1 - bound) / (bound - shrink) * squares / weight)


def _squares(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values)
