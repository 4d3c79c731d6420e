"""Turns a survey into the finding that reports show."""

from dataclasses import replace

from ray_bisect.model.findings import Change, ChangeKind, Finding, Outcome, Possibility
from ray_bisect.search import wording
from ray_bisect.search.survey import Survey

_MOST_POSSIBILITIES = 8
_WORTH_NAMING = 0.005


def summarise(name: str, survey: Survey, false_ends: tuple[str, ...]) -> Finding:
    candidates = survey.question.candidates
    covered = range(survey.first, survey.last + 1)
    finding = Finding(
        name,
        Outcome.INCONCLUSIVE,
        premise_held=False if false_ends else None,
        first=candidates[survey.first].name,
        last=candidates[survey.last].name,
        failure_rate=_failure_rate(survey),
        notes=(*false_ends, *wording.about_the_candidates(survey)),
        probability_present={candidates[index].name: float(survey.has[index]) for index in covered},
    )
    if survey.misfit and survey.fits_no_shape:
        note = wording.no_shape(survey, survey.misfit.indexes, shown=survey.misfit.shown)
        # The probabilities assume one of the shapes, so they would mislead.
        return replace(finding, notes=(*finding.notes, note), probability_present={}, failure_rate=None)
    if not survey.settled:
        notes = (*finding.notes, wording.unfinished(survey))
        return replace(finding, notes=notes, possibilities=_possibilities(survey))
    return _with_safe_from(_with_answer(finding, survey), survey)


def _failure_rate(survey: Survey) -> float | None:
    affected = survey.usable[survey.has[survey.usable] > 0.5]
    shown = int(survey.terrain.present[affected].sum())
    return shown / (shown + int(survey.terrain.absent[affected].sum())) if shown else None


def _possibilities(survey: Survey) -> tuple[Possibility, ...]:
    likeliest = survey.main.likeliest(_MOST_POSSIBILITIES)
    named = [likeliest[0], *(each for each in likeliest[1:] if each.probability >= _WORTH_NAMING)]
    possibilities = [Possibility(wording.describe(survey, each), each.probability) for each in named]
    rest = 1 - sum(each.probability for each in named)
    if rest >= _WORTH_NAMING:
        possibilities.append(Possibility("something else", rest))
    return tuple(possibilities)


def _with_answer(finding: Finding, survey: Survey) -> Finding:
    question, has = survey.question, survey.best_has
    changes = tuple(_change(survey, before, after) for before, after in survey.changes)
    outcome = Outcome.CHANGED if changes else Outcome.ALWAYS if has[survey.first] else Outcome.NEVER
    notes = list(finding.notes)
    if not survey.ever_shown:
        notes.append(wording.rates_ruled_out(survey))
    if flukes := [int(index) for index in survey.usable if survey.terrain.present[index] and not has[index]]:
        notes.append(wording.flukes(survey, flukes))

    premise_held = finding.premise_held
    claims = [(end, end == question.bad) for end in (question.good, question.bad) if end is not None]
    if claims and premise_held is None and all(survey.terrain.tried[end] for end, _ in claims):
        premise_held = all(has[end] == claimed for end, claimed in claims)
    return replace(
        finding,
        outcome=outcome,
        changes=changes,
        confidence=survey.confidence,
        premise_held=premise_held,
        notes=tuple(notes),
    )


def _change(survey: Survey, before: int, after: int) -> Change:
    candidates = survey.question.candidates
    return Change(
        ChangeKind.INTRODUCED if survey.best_has[after] else ChangeKind.FIXED,
        candidates[before].name,
        candidates[after].name,
        # Both are lower bounds on the chance that the two sides differ in this way.
        confidence=max(survey.confidence, float(abs(survey.has[after] - survey.has[before]))),
        untestable=tuple(candidates[index].name for index in range(before + 1, after)),
    )


def _with_safe_from(finding: Finding, survey: Survey) -> Finding:
    if not finding.changes or finding.changes[-1].kind is not ChangeKind.FIXED:
        return finding
    later = range(survey.last + 1, survey.terrain.size)
    if relapses := [index for index in later if survey.terrain.present[index]]:
        return replace(finding, notes=(*finding.notes, wording.back_later(survey, relapses)))
    safe_from = finding.changes[-1].after
    limit = (wording.safe_only_up_to(survey, safe_from),) if later else ()
    return replace(finding, safe_from=safe_from, notes=(*finding.notes, *limit))
