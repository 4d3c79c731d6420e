"""From a command line's words to a Repro."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from packaging.requirements import Requirement

from ray_bisect.home import Home
from ray_bisect.model.errors import UsageError
from ray_bisect.repro.bundle import digest_files, store
from ray_bisect.repro.decoding import decode
from ray_bisect.repro.files import Copy
from ray_bisect.repro.forms import Program, read_command, read_path, read_text_of
from ray_bisect.repro.habits import study
from ray_bisect.repro.judging import Judge
from ray_bisect.repro.requirements import Wanted, read_requirements, sort_out
from ray_bisect.repro.settings import Settings, settle
from ray_bisect.repro.surroundings import plan_for
from ray_bisect.repro.target import Hints, Repro


def load(source: str | bytes | None, command: Sequence[str], options: Mapping[str, Any], home: Home) -> Repro:
    """`source` is a path or test id, the bytes of standard input, or None for the `command` alone.

    `options` holds only what the user gave, by the options' names: {"workers": 1, "with": ["pandas"]}.
    """
    given = dict(options)
    program, argument = _read(source, command, given.pop("entry", None), given.pop("block", None), home)
    from_file = dict(program.metadata.settings)
    if isinstance(files := from_file.get("requirements"), str | list):
        listed = [files] if isinstance(files, str) else files
        from_file["requirements"] = [str(program.copy.root / str(file)) for file in listed]
    settings = settle(from_file, given, program.name)
    habits = study(program.copy.programs)
    plan, planning_notes = plan_for(settings, habits)
    wanted = wanted_by(settings, (*program.packages, *program.metadata.dependencies))
    implied = [extra for extra in habits.extras if extra not in wanted.extras]
    extras_notes = [f"The repro uses ray.{extra}, so ray[{extra}] is installed." for extra in implied]
    hints, hint_notes = _hints(program)
    archive = store(program.copy.files, home.cache_folder("repros"))
    return Repro(
        name=program.name,
        plan=msgspec.structs.replace(plan, command=program.command, archive=str(archive)),
        files_digest=digest_files(program.copy.files),
        judging=Judge(settings, program.is_pytest),
        packages=wanted.packages,
        extras=(*wanted.extras, *implied),
        wheelhouse=bool(wanted.packages) and habits.installs_packages,
        arguments=(*argument, *_spelled(options)),
        trailing=tuple(command),
        hints=hints,
        known=program.metadata.known,
        notes=tuple(
            dict.fromkeys(
                (
                    *program.notes,
                    *program.copy.notes,
                    *planning_notes,
                    *wanted.notes,
                    *extras_notes,
                    *hint_notes,
                )
            )
        ),
    )


def wanted_by(settings: Settings, from_text: Sequence[str] = ()) -> Wanted:
    """A package that the options name replaces the one that the text names."""
    listed = [line for file in settings.requirements for line in read_requirements(Path(file))]
    asked = sort_out([*settings.packages, *listed])
    named = {_name(package) for package in asked.packages}
    written = sort_out(from_text)
    extras = [extra.strip().lower() for text in settings.extras for extra in text.split(",") if extra.strip()]
    if odd := [extra for extra in extras if not re.fullmatch(r"[a-z][a-z0-9-]*", extra)]:
        raise UsageError(f"--extras {odd[0]!r} is not the name of an extra. Write, for example, data,tune.")
    return Wanted(
        packages=tuple(sorted({*asked.packages, *(p for p in written.packages if _name(p) not in named)})),
        extras=tuple(sorted({*extras, *asked.extras, *written.extras})),
        notes=asked.notes + written.notes,
    )


def _name(package: str) -> str:
    return re.sub(r"[-_.]+", "-", Requirement(package).name).lower()


def _read(
    source: str | bytes | None, command: Sequence[str], entry: str | None, block: int | None, home: Home
) -> tuple[Program, tuple[str, ...]]:
    if isinstance(source, str):
        return read_path(source, entry=entry, block=block, command=command), (source,)
    if entry is not None:
        raise UsageError("--entry names a file inside a folder. Give the folder too.")
    if source is None:
        if block is not None:
            raise UsageError("--block chooses a code block of a bug report. Give the report too.")
        return read_command(command, Copy(Path.cwd())), ()
    text = decode(source, "Standard input")
    program = read_text_of(text, "stdin", Copy(Path.cwd()), block=block, arguments=command)
    # The command that repeats a trial needs a file to name.
    saved = home.data_folder("pasted", hashlib.sha256(source).hexdigest()[:12]) / "stdin"
    saved.write_bytes(source)
    return program, (str(saved),)


def _hints(program: Program) -> tuple[Hints, list[str]]:
    metadata = program.metadata
    if metadata.bad or not program.reported_on:
        return Hints(metadata.good, metadata.bad, metadata.python, "the script's metadata"), []
    if len(program.reported_on) == 1:
        return Hints(metadata.good, program.reported_on[0], metadata.python, "the report"), []
    note = f"The report names Ray {' and '.join(program.reported_on)}, so it does not say which is --bad."
    return Hints(metadata.good, None, metadata.python, "the script's metadata"), [note]


def _spelled(options: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        for one in value if isinstance(value, list | tuple) else [value]:
            text = str(one).removesuffix(".0") if isinstance(one, float) else str(one)
            words += (
                [f"--{name}"]
                if one is True
                else [f"--{name}={text}"]
                if text[:1] == "-"
                else [f"--{name}", text]
            )
    return words
