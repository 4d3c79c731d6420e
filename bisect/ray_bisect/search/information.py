"""What one trial is worth, in bits."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ray_bisect.search import priors
from ray_bisect.search.priors import Floats, Noise


def entropy(chance: Floats) -> Floats:
    chance = np.minimum(np.maximum(chance, 1e-15), 1 - 1e-15)
    bits: Floats = -chance * np.log2(chance) - (1 - chance) * np.log2(1 - chance)
    return bits


@cache
def _entropy_of(chance: float) -> float:
    return float(entropy(np.array(chance)))


def bits_per_trial(weights: Floats, noise: Noise, spread: Callable[[Floats], Floats]) -> Floats:
    """By candidate, what a verdict tells about the history. The rate is not sought for its own sake.

    `weights` is a posterior by history and rate. `spread` turns a value by history into its sum, by
    candidate, over the histories in which that candidate has the behaviour.
    """
    mass, showing = weights.sum(axis=1), weights @ noise.rates
    has = spread(mass)
    verdict = entropy(spread(showing) + (1 - has) * noise.false_present)
    luck = spread(mass * entropy(showing / np.maximum(mass, 1e-300))) + (1 - has) * _entropy_of(
        noise.false_present
    )
    return np.maximum(verdict - luck, 0) * (1 + priors.LEAN_TO_PRESENT * has)
