"""What a repro's run means. The ledger keeps only what happened, so this is decided on every reading."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec

from ray_bisect.model.errors import UsageError
from ray_bisect.model.trials import Judgement, Record, Status, Verdict
from ray_bisect.repro.requirements import package_for
from ray_bisect.repro.runs import NO_START, SIGN, Run, Seen, explain, is_syntax, read_run
from ray_bisect.repro.settings import Settings
from ray_bisect.repro.signatures import HANG, Signature

_SECOND_OPINIONS = 6


@dataclass(frozen=True)
class Judge:
    settings: Settings
    is_pytest: bool = False
    good: str | None = None
    bad: str | None = None

    def judge(self, record: Record, others: Sequence[Record]) -> Judgement:
        seen = self._seen(record)
        if seen.verdict is not None:
            return Judgement(seen.verdict, seen.reason, seen.value)
        assert seen.signature is not None
        records = list({other.id: other for other in (*others, record)}.values())
        siblings = [self._seen(other) for other in records if other.contents == record.contents]
        repeated = sum(sibling.signature == seen.signature for sibling in siblings) > 1
        if seen.signature.kind == NO_START and not (repeated and all(s.signature for s in siblings)):
            return Judgement(Verdict.ERROR, seen.reason)
        if self._is_the_bug(seen.signature, records):
            return Judgement(Verdict.PRESENT, seen.reason)
        learnt = [bug for bug in self._learnt(records) if bug != SIGN and self._is_the_bug(bug, records)]
        instead = f" (the bug is {learnt[0]})" if learnt else ""
        reason = f"fails in another way: {seen.reason}{instead}"
        # A release that has also passed, or shown the bug, can act the scene out: this was a mishap.
        able = any(s.verdict in (Verdict.PRESENT, Verdict.ABSENT) or s.signature in learnt for s in siblings)
        return Judgement(Verdict.ERROR if able else Verdict.UNTESTABLE, reason)

    def can_reuse(self, record: Record) -> bool:
        return self._seen(record).verdict is not Verdict.ERROR

    def doubted(self, records: Sequence[Record]) -> str | None:
        """The bad end, while a signature that it showed only once is ruling other failures out."""
        lacking = any(signature.missing_module for signature in self._signatures(records, self.good))
        if self.good and lacking and not any(record.contents.name == self.bad for record in records):
            # If the module is missing there too, the user has only to be told to add it.
            return self.bad
        at_bad = self._signatures(records, self.bad)
        if self.settings.any_failure or self.settings.metric or not at_bad or max(at_bad.values()) > 1:
            return None
        everywhere = self._signatures(records)
        trials = sum(record.contents.name == self.bad for record in records)
        confirmed = everywhere[self._learnt(records)[0]] > 1
        return self.bad if len(everywhere) > 1 and not confirmed and trials < _SECOND_OPINIONS else None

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
            if same and (signature.kind == "exit status 127" or is_syntax(signature)):
                raise UsageError(
                    f"The repro cannot run on {self.good} or on {self.bad}: {explain(signature)}"
                )

    def _is_the_bug(self, signature: Signature, records: Sequence[Record]) -> bool:
        if self.settings.any_failure or self.settings.metric is not None:
            return self.settings.any_failure
        if self.settings.names_the_bug and signature != HANG and signature.kind != NO_START:
            return False
        return self.bad is None or signature in self._learnt(records)

    def _learnt(self, records: Sequence[Record]) -> list[Signature]:
        """The bad end's usual failure first, then any other that it has shown more than once."""
        if self.bad is None:
            return []
        everywhere = self._signatures(records)
        # An intermittent bug may not have shown there yet. What other releases merely lack is not it.
        counts = self._signatures(records, self.bad) or Counter(
            {s: count for s, count in everywhere.items() if not s.missing and s.kind != NO_START}
        )
        ranked = sorted(counts, key=lambda signature: (-counts[signature], -everywhere[signature]))
        if not self._signatures(records, self.bad):
            return ranked[:1]
        return ranked[:1] + [signature for signature in ranked[1:] if counts[signature] > 1]

    def _signatures(self, records: Sequence[Record], ray: str | None = None) -> Counter[Signature]:
        seen = (self._seen(record) for record in records if ray in (None, record.contents.name))
        counts = Counter(one.signature for one in seen if one.signature is not None)
        # One failure to start is the machinery's, and teaches nothing.
        return Counter({s: count for s, count in counts.items() if s.kind != NO_START or count > 1})

    @cached_property
    def _cache(self) -> dict[str, Seen]:
        """A search judges every record again after each trial."""
        return {}

    def _seen(self, record: Record) -> Seen:
        if record.id not in self._cache:
            (observation,) = record.observations.values()
            if "run" in observation.facts and observation.status is not Status.BROKE:
                run = msgspec.convert(observation.facts["run"], Run)
                seen = read_run(
                    run, self.settings, is_pytest=self.is_pytest, has_bad_end=self.bad is not None
                )
            else:
                unable = observation.status is Status.UNABLE
                seen = Seen(Verdict.UNTESTABLE if unable else Verdict.ERROR, observation.detail)
            self._cache[record.id] = seen
        return self._cache[record.id]
