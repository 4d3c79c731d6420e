"""The statistics of a search: what the trials so far mean, and which to run next. No I/O."""

from ray_bisect.search.belief import Belief
from ray_bisect.search.choice import AnyBelief, choose, likely_next, still_matters
from ray_bisect.search.question import Candidate, Evidence, Question, Settings
from ray_bisect.search.shift import Measurements, ShiftBelief

__all__ = [
    "AnyBelief",
    "Belief",
    "Candidate",
    "Evidence",
    "Measurements",
    "Question",
    "Settings",
    "ShiftBelief",
    "choose",
    "likely_next",
    "still_matters",
]
