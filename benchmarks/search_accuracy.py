"""Wrong answers and trials of our search, git_bayesect and a plain binary search, on the same bugs.

Needs the `benchmarks` extra. docs/search.md gives the method and the figures.
"""

import argparse
import random
import time
from dataclasses import dataclass
from functools import cache

import numpy as np
from git_bayesect import Bisector
from simulated_search import (
    BAD,
    CANDIDATES,
    EQUAL_COSTS,
    GOOD,
    MOST_TRIALS,
    Bug,
    Tally,
    belief_after,
    culprit_named,
    print_table,
)

from ray_bisect.search import Belief, Candidate, Evidence, Question, choose

RATES = (1.0, 0.9, 0.5, 0.2)
RIVAL_DEFAULT = 0.95
RIVAL_THRESHOLDS = [step / 1000 for step in range(800, 991, 2)]

Run = tuple[int, bool]
"""The trials that a search took, and whether its answer was wrong."""


@dataclass(frozen=True)
class Score:
    trials: float
    wrong: float

    @classmethod
    def of(cls, runs: list[Run]) -> "Score":
        return cls(*np.mean(runs, axis=0))

    def __str__(self) -> str:
        return f"{self.trials:.2f} trials, {self.wrong:.2%} wrong"


@cache
def our_choice(tally: Tally) -> int | None:
    return choose([belief_after(tally)], EQUAL_COSTS, [])


def ours(bug: Bug) -> Run:
    tally = Tally()
    while bug.trials < MOST_TRIALS and (index := our_choice(tally)) is not None:
        tally = tally.plus(index, bug.shows_on(index))
    return bug.trials, culprit_named(tally) != bug.culprit


def check_ends(bug: Bug) -> list[tuple[int, bool]]:
    """The checks that our search makes: each end once, then the bad end until it shows the bug."""
    verdicts = [(BAD, bug.shows_on(BAD)), (GOOD, bug.shows_on(GOOD))]
    while (BAD, True) not in verdicts:
        verdicts.append((BAD, bug.shows_on(BAD)))
    return verdicts


def bayesect(bug: Bug) -> list[Run]:
    """One run for each of RIVAL_THRESHOLDS: its choices do not depend on when it will stop."""
    # Its index 0 is the newest. The good end cannot be the culprit.
    weights = np.array([1.0] * (CANDIDATES - 1) + [0.0])
    bisector = Bisector(weights, alpha_new=1, beta_new=1, alpha_old=0.01, beta_old=100)
    for index, shown in check_ends(bug):
        bisector.record(BAD - index, shown)
    runs: list[Run] = []
    while True:
        best = int(bisector.distribution.argmax())
        certainty = 1.0 if bug.trials >= MOST_TRIALS else bisector.distribution[best]
        while certainty >= RIVAL_THRESHOLDS[len(runs)]:
            runs.append((bug.trials, BAD - best != bug.culprit))
            if len(runs) == len(RIVAL_THRESHOLDS):
                return runs
        chosen = bisector.select()
        bisector.record(chosen, bug.shows_on(BAD - chosen))


def binary(bug: Bug) -> Run:
    check_ends(bug)
    good, bad = GOOD, BAD
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if bug.shows_on(middle) else (middle, bad)
    return bug.trials, bad != bug.culprit


def compare(rates: list[float], searches: int) -> None:
    scores, targets = [], []
    for rate in rates:
        our = Score.of([ours(Bug(rate, seed)) for seed in range(searches)])
        plain = Score.of([binary(Bug(rate, seed)) for seed in range(searches)])
        with np.errstate(divide="ignore", invalid="ignore"):  # It takes the log of a zero weight.
            runs = [bayesect(Bug(rate, seed)) for seed in range(searches)]
        rival = {each: Score.of([run[at] for run in runs]) for at, each in enumerate(RIVAL_THRESHOLDS)}
        scores.append((f"{rate:g}", our, rival[RIVAL_DEFAULT], plain))

        most_wrong = 0.005 if rate == 1 else 0.05
        targets.append(target(f"share of wrong answers at rate {rate:g}", our.wrong, most_wrong))
        if rate == 1:
            ratio = our.trials / rival[RIVAL_DEFAULT].trials
            targets.append(target("trials at rate 1, over git_bayesect's", ratio, 0.8))
        elif rate <= 0.5:
            # The earliest stop at which it is wrong no more often than we are.
            equal = next((each for each in rival if rival[each].wrong <= our.wrong), RIVAL_THRESHOLDS[-1])
            measure = f"trials at rate {rate:g}, over git_bayesect's stopping at {equal} ({rival[equal]})"
            targets.append(target(measure, our.trials / rival[equal].trials, 1))
    print_table(("rate", "ray-bisect", f"git_bayesect at {RIVAL_DEFAULT}", "binary search"), scores)
    print_table(("measure", "figure", "at most", ""), targets)


def target(measure: str, figure: float, limit: float) -> tuple[str, ...]:
    return measure, f"{figure:.3f}", f"{limit:g}", "met" if figure <= limit else "missed"


def time_choices(size: int = 1000) -> None:
    """Every choice of a whole search with no ends, for a window at rate 0.3."""
    question = Question(tuple(Candidate(str(index)) for index in range(size)), start=size // 2)
    window, luck = range(size // 2 - 20, size // 2 + 30), random.Random(0)
    rows = []
    for slots in (1, 4):
        present, absent, in_flight, seconds = [0] * size, [0] * size, [], []
        while len(seconds) < MOST_TRIALS:
            began = time.process_time()
            belief = Belief(question, Evidence(tuple(present), tuple(absent)))
            chosen = choose([belief], [1.0] * size, in_flight)
            seconds.append(time.process_time() - began)
            if belief.settled:
                break
            if chosen is not None:
                in_flight.append(chosen)
            if chosen is None or len(in_flight) == slots:
                ended = in_flight.pop(0)
                (present if ended in window and luck.random() < 0.3 else absent)[ended] += 1
        rows.append(target(f"slowest of {len(seconds)} choices, {slots - 1} in flight", max(seconds), 0.2))
    print_table((f"{size} candidates", "CPU seconds", "at most", ""), rows)


def floor_of_wrong_answers(mean_trials: float, rate: float = 0.5) -> float:
    """A lower bound on wrong answers at `rate`, for any search that averages `mean_trials` at rate 1.

    With luck a flaky bug gives just the verdicts of a steady one with a later culprit, and must then
    get the same answer. This finds the decision tree with the least chance of that, at a price per
    trial, and takes the best bound over the prices. Each tree starts with the end checks.
    """
    culprits = CANDIDATES - 1

    @cache
    def least(price: float, count: int, older: float, luck: float) -> float:
        # `count` steady culprits are left. Flaky older ones get here with weight `older * luck`.
        if count == 1:
            return min(price * extra + older * luck * min(rate, 1 - rate) ** extra for extra in range(12))
        splits = (
            least(price, split, older, luck * rate)
            + least(price, count - split, (older + split) * (1 - rate), luck)
            for split in range(1, count)
        )
        return price * count + min(splits)

    prices = (0.01, 0.015, 0.02, 0.025, 0.03, 0.04)
    return max(least(price, culprits, 0, rate) / culprits - price * (mean_trials - 2) for price in prices)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=2000, help="at each rate")
    parser.add_argument("--rates", type=float, nargs="+", default=RATES)
    arguments = parser.parse_args()
    compare(arguments.rates, arguments.searches)
    time_choices()
    floors = [(trials, f"{floor_of_wrong_answers(trials):.1%}") for trials in (8, 8.5, 9, 10)]
    print_table(("mean trials at rate 1", "any search is wrong at rate 0.5 at least"), floors)


if __name__ == "__main__":
    main()
