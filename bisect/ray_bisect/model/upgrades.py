"""What moving from one release to another does to a behaviour."""

from collections.abc import Sequence
from enum import StrEnum
from math import comb

from ray_bisect.model.trials import Verdict

# A difference is believed when luck alone would give it at most this often.
_CHANCE = 0.05


class Effect(StrEnum):
    BREAKS = "breaks"
    FIXES = "fixes"
    STAYS = "stays"
    UNSETTLED = "unsettled"
    """Seen on one side only, in too few trials to rule out luck."""
    UNTESTABLE = "untestable"
    ERROR = "error"
    CLEAN = "clean"


def effect(old: Sequence[Verdict], new: Sequence[Verdict]) -> Effect:
    judged = [
        [verdict for verdict in side if verdict in (Verdict.PRESENT, Verdict.ABSENT)] for side in (old, new)
    ]
    if not all(judged):
        blocked = [side for side, evidence in zip((old, new), judged, strict=True) if not evidence]
        return Effect.UNTESTABLE if all(Verdict.UNTESTABLE in side for side in blocked) else Effect.ERROR
    shown_old, shown_new = (side.count(Verdict.PRESENT) for side in judged)
    if bool(shown_old) == bool(shown_new):
        return Effect.STAYS if shown_old else Effect.CLEAN
    # Fisher's exact test: the chance that every failure falls on this side, if the two are alike.
    shown, side = (shown_old, judged[0]) if shown_old else (shown_new, judged[1])
    if comb(len(side), shown) / comb(sum(map(len, judged)), shown) > _CHANCE:
        return Effect.UNSETTLED
    return Effect.FIXES if shown_old else Effect.BREAKS
