"""One run of a repro, read on its own."""

import math
import re
from dataclasses import dataclass

import msgspec

from ray_bisect.model.trials import Verdict
from ray_bisect.repro.layout import FOLDER
from ray_bisect.repro.requirements import package_for
from ray_bisect.repro.settings import Settings
from ray_bisect.repro.signatures import HANG, Signature, plain, signature_of

_SKIP = 125
NO_START = "Ray does not start"
SIGN = Signature("the sign that you named")
_QUOTED_SOURCE = re.compile(rf'(File "{FOLDER}/.*", line \d+.*\n|^\S+\.py:\d+: in .*\n).*', re.MULTILINE)
# How ray.init() gives up on an overloaded machine, in the words of different releases.
_SLOW_START = re.compile(
    r"current node (?:timed out during startup|has not been updated within)"
    r"|Timed out after \d+ seconds while waiting for node"
)
# These can have passed by the time that the node is examined.
_SHORTAGE = re.compile(r"RayOutOfMemoryError|OutOfDiskError|No space left on device")
_NUMBER = re.compile(r"[-+]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d*)?(?:[eE][-+]?\d+)?")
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
class Seen:
    """One run on its own. A failure has no verdict until it is compared with the bad end's."""

    verdict: Verdict | None
    reason: str
    signature: Signature | None = None
    value: float | None = None


def read_run(run: Run, settings: Settings, *, is_pytest: bool, has_bad_end: bool) -> Seen:
    if run.start_failure is not None:
        cause = signature_of(1, run.start_failure)
        signature = Signature(NO_START, "", cause.missing or cause.kind, f"{cause.kind}: {cause.message}")
        if "Traceback (most" not in run.start_failure:
            return Seen(Verdict.UNTESTABLE, f"`ray start` refuses its options: {cause.message}")
        return Seen(None, str(signature), signature)
    if run.status == _SKIP:
        return Seen(Verdict.UNTESTABLE, "the repro says so, with exit status 125")
    if is_pytest and (run.status == 5 or (run.status == 0 and _ONLY_SKIPPED.search(run.output))):
        return Seen(Verdict.UNTESTABLE, "pytest ran no test")
    if is_pytest and run.status == 4 and "conftest" not in run.output:
        return Seen(
            Verdict.UNTESTABLE, f"pytest ran no test: {''.join(re.findall('ERROR: .*', run.output)[:1])}"
        )
    try:
        if named := _by_named_signs(run, settings):
            return named
    except LookupError as error:
        return Seen(Verdict.ERROR, f"too much of the output was dropped to look for {error}")
    if run.status == 0 and settings.metric is not None:
        return _measured(run, settings.metric)
    if run.status == 0:
        return Seen(Verdict.ABSENT, f"exit status 0 after {run.seconds:.1f} s")
    if run.status is None:
        verdict = Verdict.UNTESTABLE if settings.hang_is == "untestable" else None
        return Seen(verdict, f"a hang: still running after {settings.timeout:g} s", None if verdict else HANG)
    signature = signature_of(run.status, run.output)
    if _SLOW_START.search(signature.message):
        return Seen(Verdict.ERROR, f"the repro's own Ray did not start in time: {signature}")
    if _SHORTAGE.search(str(signature)):
        advice = "If that is the bug, name it with --bad-if-output"
        return Seen(Verdict.ERROR, f"the node ran short: {signature}. {advice}")
    if is_syntax(signature) and not has_bad_end:
        return Seen(Verdict.UNTESTABLE, explain(signature))
    return Seen(None, explain(signature), signature)


def _measured(run: Run, metric: str) -> Seen:
    """The number in the last match: in its first group, if it has one."""
    value = run.seconds
    if metric != "time":
        matches = list(re.finditer(metric, plain(run.output), re.MULTILINE))
        text = matches[-1][min(1, matches[-1].re.groups)] if matches else None
        numbers = _NUMBER.findall(text or "")
        if not numbers or not math.isfinite(value := float(numbers[-1].replace(",", ""))):
            return Seen(Verdict.UNTESTABLE, f"the output has no number that matches {metric!r}")
    return Seen(Verdict.ABSENT, f"measured {value:.6g}", value=value)


def _by_named_signs(run: Run, wish: Settings) -> Seen | None:
    if wish.bad_if_output is not None and (match := _find(wish.bad_if_output, run)) is not None:
        return Seen(Verdict.PRESENT, f"the output has {match!r}", SIGN)
    if run.log_match is not None:
        return Seen(Verdict.PRESENT, f"a log matches: {run.log_match}", SIGN)
    limit = wish.bad_if_slower_than
    counts = run.status == 0 or (run.status is None and wish.hang_is == "bad")
    if limit is not None and run.seconds > limit and counts:
        return Seen(Verdict.PRESENT, f"took {run.seconds:.1f} s, over the {limit:g} s allowed", SIGN)
    if wish.good_if_output is None:
        return None
    if (match := _find(wish.good_if_output, run)) is not None:
        return Seen(Verdict.ABSENT, f"the output has {match!r}")
    if run.status == 0:
        return Seen(Verdict.PRESENT, f"the output lacks {wish.good_if_output!r}", SIGN)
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


def is_syntax(signature: Signature) -> bool:
    if signature.kind == "exit status 2":
        return bool(re.search(r"line \d+: (?:syntax error|unexpected EOF|`)", signature.message))
    return signature.kind == "SyntaxError" and not signature.place


def explain(signature: Signature) -> str:
    module = (signature.missing_module or "ray").split(".")[0]
    if module != "ray":
        return f"{signature} (if it is a package, add --with {package_for(module)})"
    if signature.kind == "SyntaxError":
        return f"{signature} (if the code needs a newer Python, give --python)"
    return str(signature)
