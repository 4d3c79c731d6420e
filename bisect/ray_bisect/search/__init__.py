"""The statistics of a search: what the trials so far mean, and which to run next. No I/O."""

from ray_bisect.search.belief import Belief
from ray_bisect.search.choice import choose, likely_next, still_matters
from ray_bisect.search.question import Candidate, Evidence, Question, Settings

__all__ = [
    "Belief",
    "Candidate",
    "Evidence",
    "Question",
    "Settings",
    "choose",
    "likely_next",
    "still_matters",
]
