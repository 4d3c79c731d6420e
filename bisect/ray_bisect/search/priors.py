"""What the search believes before the first trial. docs/search.md explains each number."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ray_bisect.search.question import Settings

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


@dataclass(frozen=True)
class ShapeWeights:
    never: float
    always: float
    introduced: float
    fixed: float
    window: float
    """Introduced, then fixed."""
    relapse: float
    """Fixed, then back again."""


OPEN = ShapeWeights(never=0.4, always=0.23, introduced=0.13, fixed=0.13, window=0.1, relapse=0.01)
GOOD_THEN_BAD = ShapeWeights(
    never=0.07, always=0.04, introduced=0.87, fixed=0.01, window=0.007, relapse=0.003
)
BAD_THEN_GOOD = ShapeWeights(
    never=0.07, always=0.04, introduced=0.01, fixed=0.87, window=0.007, relapse=0.003
)

AGAINST_A_CLAIM = 0.25
"""In an open search, scales each shape that disagrees with an end or with the report."""

STEADY = 0.55
"""The chance that a behaviour shows in every trial."""
FLAKY_BETA = (2, 3)
"""Otherwise its rate follows this beta distribution: intermittent bugs mostly pass."""
DOUBT_SPENT = 0.6
"""The share of the doubt that the confidence allows which an answer with a change may keep.

A posterior bounds wrong answers on average over the rates. This margin bounds them at each rate.
"""
LEAN_TO_PRESENT = 1.0
"""Extra worth of a candidate that has the behaviour: each `present` also tests whether it is steady."""
FALSE_PRESENT = 0.001
BACKPORT_NEAR_A_CHANGE = 0.3
BACKPORT_ELSEWHERE = 0.003
BACKPORT_REACH = 3
"""How many series back a change is likely to be ported."""
EXCEPTION = 0.005
"""The odds that a given run of candidates breaks the shape around it."""

_STEADY_RATE = 0.999
_FLAKY_RATES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# Not zero, so that evidence against a promise still has a likelihood.
_PROMISED_SLIP = 1e-9


@dataclass(frozen=True)
class Noise:
    """How a trial's verdict follows from whether its candidate has the behaviour."""

    rates: Floats
    log_prior: Floats
    false_present: float

    def log_ratio(self, present: Ints, absent: Ints) -> Floats:
        """By candidate and rate: how much likelier the counts are with the behaviour than without."""
        shown = np.log(self.rates / self.false_present)
        hidden = np.log((1 - self.rates) / (1 - self.false_present))
        return np.asarray(present[:, None] * shown + absent[:, None] * hidden, dtype=np.float64)


@cache
def noise_for(settings: Settings, *, ever_shown: bool) -> Noise:
    if settings.deterministic:
        return Noise(np.array([1 - _PROMISED_SLIP]), np.zeros(1), _PROMISED_SLIP)
    floor = min(settings.min_rate, _STEADY_RATE)
    flaky = np.unique([*_FLAKY_RATES, floor])
    flaky = flaky[flaky < _STEADY_RATE]
    widths = np.diff([0, *(flaky[1:] + flaky[:-1]) / 2, 1])
    density = widths * flaky ** (FLAKY_BETA[0] - 1) * (1 - flaky) ** (FLAKY_BETA[1] - 1)
    rates = np.append(flaky, _STEADY_RATE)
    prior = np.append((1 - STEADY) * density / density.sum(), STEADY)
    # `min_rate` limits the hunt for a behaviour that never shows. One that has shown may be rarer.
    kept = rates >= (0 if ever_shown else floor)
    return Noise(rates[kept], np.log(prior[kept]), min(FALSE_PRESENT, floor / 20))
