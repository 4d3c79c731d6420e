"""What one trial is worth, in bits."""

import numpy as np

from ray_bisect.search.priors import Floats


def entropy(chance: Floats) -> Floats:
    chance = np.minimum(np.maximum(chance, 1e-15), 1 - 1e-15)
    bits: Floats = -chance * np.log2(chance) - (1 - chance) * np.log2(1 - chance)
    return bits


def bits_per_trial(has: Floats, shows: Floats, false_present: float) -> Floats:
    """What a verdict tells about whether a candidate has the behaviour.

    `has` is the chance that it does, and `shows` the chance that it does and that a trial shows it.
    """
    rate = shows / np.maximum(has, 1e-15)
    verdict = entropy(shows + (1 - has) * false_present)
    noise = has * entropy(rate) + (1 - has) * entropy(np.array(false_present))
    return np.maximum(verdict - noise, 0)
