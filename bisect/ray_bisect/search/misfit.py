"""Evidence that no shape explains: a run of tried candidates that disagrees with those around it."""

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ray_bisect.search import priors
from ray_bisect.search.posterior import Posterior

MOST_CHANGES = 2


@dataclass(frozen=True)
class Misfit:
    indexes: tuple[int, ...]
    """The candidates of the run, the least tried first."""
    shown: bool
    probability: float
    """That the run is what it seems, and not luck."""


def worst_misfit(main: Posterior) -> Misfit | None:
    line = main.line
    trials = line.present + line.absent
    tried = np.flatnonzero(trials)
    expected, shown = main.best_has[tried], line.present[tried] > 0
    if (expected == shown).all():
        return None
    ratios = line.noise.log_ratio(line.present[tried], line.absent[tried])
    surprises: list[int] = (shown.astype(np.intp) - expected).tolist()
    worst = None
    for surprise, members in groupby(range(len(tried)), key=surprises.__getitem__):
        if not surprise:
            continue
        run = list(members)
        bent = expected.copy()
        bent[run] ^= True
        if np.count_nonzero(bent[1:] != bent[:-1]) <= MOST_CHANGES:
            continue  # That is one of the shapes, and the posterior has weighed it.
        log_odds = float(np.logaddexp.reduce(main.best_log_rates + surprise * ratios[run].sum(axis=0)))
        log_odds += math.log(priors.EXCEPTION * main.best.probability)
        probability = (1 + math.tanh(log_odds / 2)) / 2
        if worst is None or probability > worst.probability:
            places = sorted(tried[run], key=trials.__getitem__)
            worst = Misfit(tuple(line.indexes[places].tolist()), surprise > 0, probability)
    return worst
