"""The sentences that a search says to its user."""

from collections.abc import Iterator, Sequence

from ray_bisect.search.posterior import History
from ray_bisect.search.question import Question
from ray_bisect.search.survey import Survey
from ray_bisect.search.terrain import Terrain


def _trials(count: int) -> str:
    return f"{count} trial" if count == 1 else f"{count} trials"


def _percent(share: float) -> str:
    return f"{share * 100:.6g}%"


def _names(question: Question, indexes: Sequence[int]) -> str:
    return ", ".join(question.candidates[index].name for index in sorted(indexes))


def false_end(question: Question, terrain: Terrain, end: int) -> str:
    shown, total = terrain.present[end], int(terrain.present[end] + terrain.absent[end])
    claim = "good" if end == question.good else "bad"
    name = question.candidates[end].name
    return f"{name} is not {claim}: the behaviour showed in {shown} of {_trials(total)} there."


def nothing_testable(question: Question) -> str:
    if question.good is None or question.bad is None or question.widen:
        return "No candidate could be tested, so nothing is known. Each trial's reason says why."
    older, newer = (question.candidates[end].name for end in sorted((question.good, question.bad)))
    return f"Fewer than two candidates from {older} to {newer} could be tested. Choose ends further apart."


def describe(survey: Survey, history: History) -> str:
    names = [survey.question.candidates[index].name for index in survey.main.line.indexes]
    if not history.changes:
        return f"{'present' if history.starts_present else 'absent'} from {names[0]} to {names[-1]}"
    kinds = ("fixed", "back again") if history.starts_present else ("introduced", "fixed")
    steps = [
        f"{kind} between {names[before]} and {names[after]}"
        for kind, (before, after) in zip(kinds, history.changes, strict=False)
    ]
    return ", then ".join(steps)


def about_the_candidates(survey: Survey) -> Iterator[str]:
    question, terrain = survey.question, survey.terrain
    for claim, end, used in (("good", question.good, survey.good), ("bad", question.bad, survey.bad)):
        if end is not None and used is not None and used != end:
            yield (
                f"The {claim} end, {question.candidates[end].name}, cannot be tested. "
                f"Its nearest testable neighbour, {question.candidates[used].name}, stands in for it."
            )
    if presumed := [index for index in terrain.presumed if index in survey.span]:
        yield f"Not tried, because they lie within an untestable stretch: {_names(question, presumed)}."
    wavering = [index for index in survey.usable if terrain.present[index] and terrain.absent[index]]
    if survey.settings.deterministic and wavering:
        yield (
            f"The behaviour was promised to be deterministic, but it came and went on "
            f"{_names(question, wavering)}. Search again without that promise."
        )


def rates_ruled_out(survey: Survey) -> str:
    settings, name = survey.settings, survey.question.candidates[survey.witness].name
    if settings.deterministic:
        return "The behaviour never showed. One trial a candidate cannot rule out an intermittent one."
    clean = _trials(int(survey.terrain.absent[survey.witness]))
    return (
        f"The behaviour never showed. With {clean} clean on {name}, a failure rate of "
        f"{_percent(settings.min_rate)} or more is ruled out there at {_percent(settings.confidence)} "
        "confidence. A rarer one is not."
    )


def flukes(survey: Survey, indexes: Sequence[int]) -> str:
    return (
        f"The behaviour showed on {_names(survey.question, indexes)}, but too rarely beside the other "
        "trials to be believed. It is counted as a false alarm."
    )


def no_shape(survey: Survey, indexes: Sequence[int], *, shown: bool) -> str:
    seen = "shows" if shown else "is missing"
    return (
        f"The trials fit no history of one or two changes: the behaviour {seen} "
        f"on {_names(survey.question, indexes)}, against the pattern of the others. It may have several "
        "causes, or a rate that varies. Read the table of trials, and search a narrower range."
    )


def unfinished(survey: Survey) -> str:
    if survey.convinced:
        return (
            f"The search stopped before its last checks, on {_names(survey.question, [*{*survey.duties}])}."
        )
    return "The search stopped before it was sure enough of any one answer."


def safe_only_up_to(survey: Survey, safe_from: str) -> str:
    last = survey.question.candidates[survey.last].name
    return f"Safe from {safe_from} covers the candidates up to {last}. The search says nothing of later ones."


def back_later(survey: Survey, indexes: Sequence[int]) -> str:
    return (
        f"The behaviour also showed on {_names(survey.question, indexes)}, after the range searched, "
        "so no candidate is called safe."
    )
