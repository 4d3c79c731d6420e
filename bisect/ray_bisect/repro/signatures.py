"""Telling one failure from another, in terms that stay the same from release to release."""

import re
import signal
from dataclasses import dataclass, field

from ray_bisect.repro.decoding import without_colours
from ray_bisect.repro.layout import FOLDER

_FRAME = re.compile(r'  File "(.+)", line (\d+)(?:, in (.+))?')
_EXCEPTION = re.compile(r"(?:[\w<>]+\.)*(\w+)(?:\(([\w.()]+)\))?(?::(.*))?")
_PYTEST_SECTION = re.compile(r"^=+ (?:FAILURES|ERRORS) =+$|^ImportError while loading conftest", re.MULTILINE)
_PYTEST_PLACE = re.compile(r"^(\S.*?\.py):(\d+): ", re.MULTILINE)
_OWN_FILE = re.compile(
    rf"(?:{FOLDER}/|.*/(?:working_dir|py_modules)_files/[^/]+/)(.+)|(?!\.\./|python/ray/)([^/].*)"
)

# Ray has split these into subclasses over time, and a bug outlives such a renaming.
_FORMER_NAMES = {
    "ActorDiedError": "RayActorError",
    "ActorUnavailableError": "RayActorError",
    "UnserializableException": "RaySystemError",
    "ModuleNotFoundError": "ImportError",
}
_MISSING_MODULE = r"No module named '([\w.]+)'"
_MISSING = (
    _MISSING_MODULE,
    r"cannot import name '(\w+)'",
    r"(?<!'NoneType' object )has no attribute '(\w+)'",
    r"unexpected keyword argument '(\w+)'",
    r"Invalid option keyword:? '?(\w+)",
    r"Unknown keyword argument\(s\): (\w+)",
    r"No such (?:option|command):? '?([\w-]+)",
    r"([\w./-]+): (?:command )?not found",
)


@dataclass(frozen=True)
class Signature:
    """Equal signatures are the same failure. Ray's own frames and messages change too often to count."""

    kind: str
    """An exception's type, a signal's name, `a hang`, `exit status 3` and the like."""
    place: str = ""
    """The innermost line of the user's own code."""
    missing: str = ""
    """The module, name or option that was not there."""
    message: str = field(default="", compare=False)

    @property
    def missing_module(self) -> str | None:
        found = re.search(_MISSING_MODULE, self.message)
        return found[1] if found else None

    def __str__(self) -> str:
        return (
            self.kind
            + (f" at {self.place}" if self.place else "")
            + (f": {self.message}" if self.message else "")
        )


HANG = Signature("a hang")


def plain(output: str) -> str:
    return without_colours(output).replace("\r\n", "\n")


def signature_of(status: int, output: str) -> Signature:
    """Of a command that ended with `status`, which is not 0. A negative one is a signal."""
    lines = plain(output).split("\n")
    number = -status if status < 0 else status - 128
    killed = number in set(signal.Signals)
    if not killed and (found := _from_pytest("\n".join(lines)) or _from_traceback(lines)):
        return found
    # A worker's lines reach the driver behind a "(pid=...)". They are not the driver's crash.
    if check := next((line for line in lines if "Check failed" in line and not line.startswith("(")), None):
        return Signature("a failed check in Ray's core", message=_short(check[check.index("Check failed") :]))
    if killed:
        return Signature(f"signal {signal.Signals(number).name}")
    last = next((line for line in reversed(lines) if line.strip() and not line.startswith("(")), "")
    return Signature(f"exit status {status}", missing=_missing_in(last), message=_short(last))


def _from_traceback(lines: list[str]) -> Signature | None:
    """The last traceback through a program's top level, so not a thread's or one inside a message."""
    best: tuple[bool, Signature] | None = None
    for start, line in enumerate(lines):
        if not line.endswith("Traceback (most recent call last):") or line.startswith("("):
            continue
        group = line.startswith("  + ")
        frames, rest = _frames([text[4:] if group else text for text in lines[start + 1 : start + 4000]])
        fatal = any(function == "<module>" for _, _, function in frames)
        places = [f"{own}:{number}" for file, number, _ in frames if (own := _own(file))]
        if rest and (fatal or places) and (best is None or fatal or not best[0]):
            best = (fatal, _exception(rest, places[-1] if places else ""))
    if best is None and (
        broken := [index for index, line in enumerate(lines) if line.startswith("SyntaxError:")]
    ):
        return _exception(lines[broken[-1] :], "")
    return best[1] if best else None


def _frames(lines: list[str]) -> tuple[list[tuple[str, str, str]], list[str]]:
    """The frames, and the lines from the exception's on. Workers' lines can fall between them."""
    frames = []
    for index, line in enumerate(lines):
        if frame := _FRAME.fullmatch(line):
            frames.append((frame[1], frame[2], frame[3]))
        elif _EXCEPTION.fullmatch(line):
            return frames, lines[index:]
    return frames, []


def _from_pytest(output: str) -> Signature | None:
    if not (section := _PYTEST_SECTION.search(output)):
        return None
    report = re.split(
        r"^(?:-+ Captured .*|=+ (?:warnings|short test) summary.*)$", output[section.end() :], flags=re.M
    )[0]
    errors = re.findall(r"(?:^E(?: .*)?\n)+", report + "\n", re.MULTILINE)
    if not errors:
        return None
    lines = [line[1:].strip() for line in errors[-1].splitlines()]
    if not re.match(r"[\w.]*[A-Z][\w.()]*(?::|$)", lines[0]):
        lines[0] = f"AssertionError: {lines[0]}"
    places = [f"{own}:{number}" for file, number in _PYTEST_PLACE.findall(report) if (own := _own(file))]
    return _exception(lines, places[-1] if places else "")


def _own(file: str) -> str | None:
    found = _OWN_FILE.fullmatch(file)
    if not found or file.endswith((".pyx", ".pxi")) or file.startswith("<frozen"):
        return None
    return (found[1] or found[2]).removeprefix("./")


def _exception(lines: list[str], place: str) -> Signature:
    found = _EXCEPTION.fullmatch(lines[0])
    kind, cause, message = found.groups("") if found else ("an exception", "", lines[0])
    if kind in ("RayTaskError", "RayActorError", "ActorDiedError"):
        # The message is the worker's traceback, which ends with what went wrong there.
        kind = re.findall(r"\w+", cause or kind)[-1]
        causes = [line for line in lines[1:60] if re.match(r"[\w.]*(?:Error|Exception): ", line)]
        own = [line for line in lines[1:60] if re.match(rf"(?:\w+\.)*{kind}(?::|$)", line)]
        message = own[0].partition(":")[2] if own else causes[0] if causes else message
    return Signature(_FORMER_NAMES.get(kind, kind), place, _missing_in(message), _short(message))


def _missing_in(message: str) -> str:
    return next((found[1] for pattern in _MISSING if (found := re.search(pattern, message[:2000]))), "")


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 200 else text[:197] + "..."
