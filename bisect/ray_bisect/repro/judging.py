"""What a repro's run means. The ledger keeps only what happened, so this is decided on every reading."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec

from ray_bisect.model.errors import UsageError
from ray_bisect.model.trials import Judgement, Record, Status, Verdict
from ray_bisect.repro.layout import FOLDER
from ray_bisect.repro.requirements import package_for
from ray_bisect.repro.settings import Settings
from ray_bisect.repro.signatures import HANG, Signature, plain, signature_of

_SKIP = 125
_NO_START = "Ray does not start"
_SIGN = Signature("the sign that you named")
_QUOTED_SOURCE = re.compile(rf'(File "{FOLDER}/.*", line \d+.*\n|^\S+\.py:\d+: in .*\n).*', re.MULTILINE)
_ONLY_SKIPPED = re.compile(r"^=* ?(?:\d+ (?:skipped|deselected|warnings?),? )+in \d", re.MULTILINE)


class Run(msgspec.Struct, frozen=True):
    """The facts that the scene records."""

    status: int | None = None
    """None after a hang. A negative one is a signal."""
    seconds: float = 0.0
    output: str = ""
    cut: bool = False
    """The middle of the output was not kept."""
    matches: dict[str, str | None] = {}
    """What each pattern of that day matched in the whole output."""
    log_match: str | None = None
    start_failure: str | None = None


@dataclass(frozen=True)
class _Seen:
    """One run on its own. A failure has no verdict until it is compared with the bad end's."""

    verdict: Verdict | None
    reason: str
    signature: Signature | None = None


@dataclass(frozen=True)
class Judge:
    settings: Settings
    is_pytest: bool = False
    good: str | None = None
    bad: str | None = None

    def judge(self, record: Record, others: Sequence[Record]) -> Judgement:
        seen = self._seen(record)
        if seen.verdict is not None:
            return Judgement(seen.verdict, seen.reason)
        assert seen.signature is not None
        records = list({other.id: other for other in (*others, record)}.values())
        siblings = [self._seen(other) for other in records if other.contents == record.contents]
        repeated = sum(sibling.signature == seen.signature for sibling in siblings) > 1
        if seen.signature.kind == _NO_START and not (repeated and all(s.signature for s in siblings)):
            return Judgement(Verdict.ERROR, seen.reason)
        if self._is_the_bug(seen.signature, records):
            return Judgement(Verdict.PRESENT, seen.reason)
        learnt = self._learnt(records)
        instead = f" (the bug is {learnt[0]})" if learnt and learnt[0] != _SIGN else ""
        reason = f"fails in another way: {seen.reason}{instead}"
        # A release that has also passed, or shown the bug, can act the scene out: this was a mishap.
        able = any(s.verdict in (Verdict.PRESENT, Verdict.ABSENT) or s.signature in learnt for s in siblings)
        return Judgement(Verdict.ERROR if able else Verdict.UNTESTABLE, reason)

    def can_reuse(self, record: Record) -> bool:
        return self._seen(record).verdict is not Verdict.ERROR

    def doubted(self, records: Sequence[Record]) -> str | None:
        """The bad end, while a signature that it showed only once is ruling other failures out."""
        at_bad = self._signatures(records, self.bad)
        if self.settings.any_failure or not at_bad or max(at_bad.values()) > 1:
            return None
        everywhere = self._signatures(records)
        trials = sum(record.contents.ray == self.bad for record in records)
        confirmed = everywhere[self._learnt(records)[0]] > 1
        return self.bad if len(everywhere) > 1 and not confirmed and trials < 4 else None

    def check(self, records: Sequence[Record]) -> None:
        """Stops a search that can only measure a mistake in the repro."""
        if self.good is None or self.bad is None:
            return
        for signature in self._signatures(records, self.bad):
            module = signature.missing_module or ""
            same = [other for other in self._signatures(records, self.good) if other == signature]
            if same and module and module.split(".")[0] != "ray":
                raise UsageError(
                    f"The repro needs {module}, which is missing on both {self.good} and {self.bad}. "
                    f"Add --with {package_for(module.split('.')[0])}, or put the module beside the script."
                )
            if same and (signature.kind == "exit status 127" or _is_syntax(signature)):
                raise UsageError(
                    f"The repro cannot run on {self.good} or on {self.bad}: {_explain(signature)}"
                )

    def _is_the_bug(self, signature: Signature, records: Sequence[Record]) -> bool:
        if self.settings.any_failure:
            return True
        if self.settings.names_the_bug and signature != HANG and signature.kind != _NO_START:
            return False
        return self.bad is None or signature in self._learnt(records)

    def _learnt(self, records: Sequence[Record]) -> list[Signature]:
        """The bad end's usual failure first, then any other that it has shown more than once."""
        if self.bad is None:
            return []
        everywhere = self._signatures(records)
        # An intermittent bug may not have shown there yet. What other releases merely lack is not it.
        counts = self._signatures(records, self.bad) or Counter(
            {s: count for s, count in everywhere.items() if not s.missing and s.kind != _NO_START}
        )
        ranked = sorted(counts, key=lambda signature: (-counts[signature], -everywhere[signature]))
        if not self._signatures(records, self.bad):
            return ranked[:1]
        return ranked[:1] + [signature for signature in ranked[1:] if counts[signature] > 1]

    def _signatures(self, records: Sequence[Record], ray: str | None = None) -> Counter[Signature]:
        seen = (self._seen(record) for record in records if ray in (None, record.contents.ray))
        counts = Counter(one.signature for one in seen if one.signature is not None)
        # One failure to start is the machinery's, and teaches nothing.
        return Counter({s: count for s, count in counts.items() if s.kind != _NO_START or count > 1})

    @cached_property
    def _cache(self) -> dict[str, _Seen]:
        """A search judges every record again after each trial."""
        return {}

    def _seen(self, record: Record) -> _Seen:
        if record.id not in self._cache:
            (observation,) = record.observations.values()
            if "run" in observation.facts and observation.status is not Status.BROKE:
                seen = self._read(msgspec.convert(observation.facts["run"], Run))
            else:
                unable = observation.status is Status.UNABLE
                seen = _Seen(Verdict.UNTESTABLE if unable else Verdict.ERROR, observation.detail)
            self._cache[record.id] = seen
        return self._cache[record.id]

    def _read(self, run: Run) -> _Seen:
        if run.start_failure is not None:
            cause = signature_of(1, run.start_failure)
            signature = Signature(_NO_START, "", cause.missing, f"{cause.kind}: {cause.message}")
            return _Seen(None, str(signature), signature)
        if run.status == _SKIP:
            return _Seen(Verdict.UNTESTABLE, "the repro says so, with exit status 125")
        if self.is_pytest and (run.status == 5 or (run.status == 0 and _ONLY_SKIPPED.search(run.output))):
            return _Seen(Verdict.UNTESTABLE, "pytest ran no test")
        if self.is_pytest and run.status == 4 and "conftest" not in run.output:
            return _Seen(
                Verdict.UNTESTABLE, f"pytest ran no test: {''.join(re.findall('ERROR: .*', run.output)[:1])}"
            )
        try:
            if named := self._by_named_signs(run):
                return named
        except LookupError as error:
            return _Seen(Verdict.ERROR, f"too much of the output was dropped to look for {error}")
        if run.status == 0:
            return _Seen(Verdict.ABSENT, f"exit status 0 after {run.seconds:.1f} s")
        if run.status is None:
            verdict = Verdict.UNTESTABLE if self.settings.hang_is == "untestable" else None
            return _Seen(
                verdict, f"a hang: still running after {self.settings.timeout:g} s", None if verdict else HANG
            )
        signature = signature_of(run.status, run.output)
        if _is_syntax(signature) and self.bad is None:
            return _Seen(Verdict.UNTESTABLE, _explain(signature))
        return _Seen(None, _explain(signature), signature)

    def _by_named_signs(self, run: Run) -> _Seen | None:
        wish = self.settings
        if wish.bad_if_output is not None and (match := _find(wish.bad_if_output, run)) is not None:
            return _Seen(Verdict.PRESENT, f"the output has {match!r}", _SIGN)
        if run.log_match is not None:
            return _Seen(Verdict.PRESENT, f"a log matches: {run.log_match}", _SIGN)
        limit = wish.bad_if_slower_than
        counts = run.status == 0 or (run.status is None and wish.hang_is == "bad")
        if limit is not None and run.seconds > limit and counts:
            return _Seen(Verdict.PRESENT, f"took {run.seconds:.1f} s, over the {limit:g} s allowed", _SIGN)
        if wish.good_if_output is None:
            return None
        if (match := _find(wish.good_if_output, run)) is not None:
            return _Seen(Verdict.ABSENT, f"the output has {match!r}")
        if run.status == 0:
            return _Seen(Verdict.PRESENT, f"the output lacks {wish.good_if_output!r}", _SIGN)
        return None


def _find(pattern: str, run: Run) -> str | None:
    """Raises LookupError when the answer lay in the part that was dropped."""
    output = plain(run.output)
    # A traceback quotes the script, and the script holds the very words that it should print.
    if found := re.search(pattern, _QUOTED_SOURCE.sub(r"\1", output), re.MULTILINE):
        return found[0][:200]
    if not run.cut or (pattern in run.matches and re.search(pattern, output, re.MULTILINE)):
        return None
    return run.matches[pattern]


def _is_syntax(signature: Signature) -> bool:
    if signature.kind == "exit status 2":
        return bool(re.search(r"line \d+: (?:syntax error|unexpected EOF|`)", signature.message))
    return signature.kind == "SyntaxError" and not signature.place


def _explain(signature: Signature) -> str:
    module = (signature.missing_module or "ray").split(".")[0]
    if module != "ray":
        return f"{signature} (if it is a package, add --with {package_for(module)})"
    if signature.kind == "SyntaxError":
        return f"{signature} (if the code needs a newer Python, give --python)"
    return str(signature)
