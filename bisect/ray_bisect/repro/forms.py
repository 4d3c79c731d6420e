"""Each form that a repro comes in, read into one shape: files, and a command that runs them."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PurePosixPath

from ray_bisect.model.errors import UsageError
from ray_bisect.repro.decoding import dedent, plain_spaces, read_text
from ray_bisect.repro.files import SHELL_SUFFIXES, Copy
from ray_bisect.repro.habits import tests_in
from ray_bisect.repro.layout import AWAITING_RUNNER
from ray_bisect.repro.metadata import Metadata, read_metadata
from ray_bisect.repro.notebooks import read_notebook
from ray_bisect.repro.python_text import awaits_at_top, clean, require_valid, syntax_error
from ray_bisect.repro.report_versions import reported_versions
from ray_bisect.repro.reports import choose_block

# Stopping at the first failure leaves one traceback to take the signature from.
_PYTEST = ("python", "-m", "pytest", "-x", "-s", "--tb=short", "--color=no", "-p", "no:cacheprovider")
_REPORT_SUFFIXES = (".md", ".markdown", ".txt", ".text", ".rst")
_SHELL_LINE = re.compile(
    r"^\s*(?:\w+=\S* )*(?:(?:ray|serve|python3?|pytest|export|echo|exit) [-\w\"'$]|set -)", re.M
)


@dataclass(frozen=True)
class Program:
    name: str
    copy: Copy
    command: tuple[str, ...]
    metadata: Metadata = Metadata()  # noqa: RUF009 (frozen)
    packages: tuple[str, ...] = ()
    is_pytest: bool = False
    reported_on: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def read_path(argument: str, *, entry: str | None, block: int | None, command: Sequence[str]) -> Program:
    """A file, a test id or a folder. After a file, `command` is its arguments."""
    path, test = _split_test_id(argument, Path())
    if not path.exists():
        raise UsageError(
            f"There is no file or folder {str(path)!r}. `bisect list` shows the regressions' names."
        )
    if not path.is_dir():
        if entry is not None:
            raise UsageError(f"--entry names a file inside a folder, and {path} is not a folder.")
        # A pipe, as from <(...), has no folder of its own.
        copy = Copy(path.resolve().parent if path.is_file() else Path.cwd())
        return read_text_of(read_text(path), path.name, copy, test=test, block=block, arguments=command)
    copy = Copy(path.resolve())
    if entry is None and not command:
        scripts = sorted(found.name for found in path.iterdir() if found.suffix in (".py", *SHELL_SUFFIXES))
        example = shlex.quote(scripts[0]) if scripts else "main.py"
        raise UsageError(f"{path} is a folder. Say what to run in it: --entry {example}, or -- COMMAND.")
    if entry is None:
        copy.add_everything()
        return replace(read_command(command, copy), name=copy.root.name or "command")
    file, test = _split_test_id(entry.replace("\\", "/"), path)
    if not file.exists() and Path(entry.partition("::")[0]).exists():
        file, test = _split_test_id(entry, Path())
    if not file.is_file() or not file.resolve().is_relative_to(copy.root):
        raise UsageError(f"--entry {entry}: there is no such file in {path}.")
    copy.add_everything()
    name = file.resolve().relative_to(copy.root).as_posix()
    return read_text_of(read_text(file), name, copy, test=test, block=block, arguments=command)


def _split_test_id(argument: str, folder: Path) -> tuple[Path, str]:
    file, _, test = argument.partition("::")
    return folder / Path(file).expanduser(), test


def read_command(command: Sequence[str], copy: Copy) -> Program:
    """One word with spaces in it is a line for the shell."""
    line = command[0] if len(command) == 1 and re.search(r"\s", command[0]) else shlex.join(command)
    copy.follow("<command>", line, python=False)
    for flag, code in pairwise(command):
        if flag == "-c" and "python" in command[0]:
            require_valid(code, "The command's code")
            copy.follow("<command>.py", code, python=True)
    scripts = [
        name for word in command if (name := word.partition("::")[0].removeprefix("./")) in copy.programs
    ]
    metadata = Metadata()
    if scripts:
        metadata = read_metadata(copy.programs[scripts[0]], scripts[0])
        if scripts[0].endswith(".py"):
            require_valid(copy.programs[scripts[0]], scripts[0])
    is_pytest = "pytest" in line.split()[:3]
    if is_pytest and scripts:
        _add_conftests(scripts[0], copy)
    packages = ("pytest",) if is_pytest else ()
    return Program("command", copy, ("bash", "-c", line), metadata, packages, is_pytest)


def read_text_of(
    text: str,
    name: str,
    copy: Copy,
    *,
    test: str = "",
    block: int | None = None,
    arguments: Sequence[str] = (),
) -> Program:
    """`name` is the file's, relative to the copy. Without a known suffix, the text says what it is."""
    if not text.strip():
        raise UsageError(f"{name} is empty, so there is nothing to run.")
    form = _form_of(text, PurePosixPath(name).suffix.lower())
    if block is not None and form != "report":
        raise UsageError(f"--block chooses a code block of a bug report, and {name} is not one.")
    if form == "report":
        program = _report(text, name, copy, test, block)
    elif form == "notebook":
        notebook = read_notebook(text, name)
        program = _python(notebook.script, _renamed(name, ".py", copy), name, copy, test)
        program = replace(program, packages=program.packages + notebook.packages)
    elif form == "shell":
        program = _shell(text, name, copy, test)
    else:
        program = _python(
            clean(text), name if name.endswith(".py") else _renamed(name, ".py", copy), name, copy, test
        )
    return replace(program, name=PurePosixPath(name).stem, command=(*program.command, *arguments))


def _form_of(text: str, suffix: str) -> str:
    if suffix == ".py":
        return "python"
    if suffix in SHELL_SUFFIXES:
        return "shell"
    if suffix == ".ipynb" or re.match(r'\s*\{\s*"(?:cells|metadata|nbformat)"', text):
        return "notebook"
    if shebang := re.match(r"\s*#!.*", text):
        return "python" if re.search(r"python|\buv\b", shebang[0]) else "shell"
    if suffix in _REPORT_SUFFIXES or re.search(r"^\s*(```|~~~)", text, re.MULTILINE):
        return "report"
    if not syntax_error(clean(text)) and re.search(r"\bimport\b|\(", text):
        return "python"
    code = re.sub(r"(?m)^\s*#.*", "", text).lstrip()
    if re.match(r"(?:import|from) \w", code):
        return "python"
    return "shell" if _SHELL_LINE.match(code) else "report"


def _renamed(name: str, suffix: str, copy: Copy) -> str:
    """A name that hides no module: ray.md must not become ray.py."""
    path = PurePosixPath(name)
    stem = f"{path.stem}_repro"
    while (copy.root / path.with_name(stem + suffix)).exists():
        stem += "_"
    return str(path.with_name(stem + suffix))


def _report(text: str, name: str, copy: Copy, test: str, number: int | None) -> Program:
    block = choose_block(text, name, number)
    # With empty lines in front, a traceback's line numbers are the report's.
    code = "\n" * (block.line - 1) + block.code
    if block.language == "shell":
        program = _shell(code, _renamed(name, ".sh", copy), copy, test, "-e")
    else:
        program = _python(code, _renamed(name, ".py", copy), name, copy, test)
    first = len(code) - len(code.lstrip("\n")) + 1
    note = f"The repro is the code from line {first} of {name}."
    return replace(program, reported_on=tuple(reported_versions(text)), notes=(note,))


def _python(code: str, name: str, shown: str, copy: Copy, test: str) -> Program:
    require_valid(code, shown)
    if PurePosixPath(name).name == "ray.py":
        raise UsageError(f"A script named ray.py would import itself in place of Ray. Rename {shown}.")
    copy.add_program(name, code, python=True)
    metadata = read_metadata(code, shown)
    tests = tests_in(code)
    has_main = re.search(r"^if __name__ ?== ?.__main__.", code, re.MULTILINE)
    if not test and (not tests or (has_main and not re.search(r"(?:pytest|unittest)\.main", code))):
        runner = (AWAITING_RUNNER,) if awaits_at_top(code) else ()
        return Program(name, copy, ("python", *runner, _as_argument(name)), metadata)
    if test and re.split(r"::|\[", test)[0] not in re.findall(r"\w+", code):
        raise UsageError(f"{shown} has no test {test}. It has: {', '.join(tests) or 'none'}.")
    _add_conftests(name, copy)
    packages = ("pytest", "pytest-asyncio") if "mark.asyncio" in code else ("pytest",)
    command = (*_PYTEST, _as_argument(name) + (f"::{test}" if test else ""))
    return Program(name, copy, command, metadata, packages, is_pytest=True)


def _add_conftests(name: str, copy: Copy) -> None:
    for folder in PurePosixPath(name).parents:
        if (path := copy.root / folder / "conftest.py").is_file():
            copy.add_program(str(folder / "conftest.py"), clean(read_text(path)), python=True)


def _shell(text: str, name: str, copy: Copy, test: str, *flags: str) -> Program:
    if test:
        raise UsageError(f"::{test} names a pytest test, and {name} is a shell script.")
    code = dedent(plain_spaces(text))
    copy.add_program(name, code, python=False, executable=True)
    # People write bash under a #!/bin/sh line, and it works where their sh is bash.
    given = re.match(r"#!.*\b(?:ba|da|z)?sh((?: -[a-z]+)*)", code)
    if code.startswith("#!") and not given:
        return Program(name, copy, (f"./{name}",), read_metadata(code, name))
    command = ("bash", *flags, *(given[1].split() if given else ()), _as_argument(name))
    return Program(name, copy, command, read_metadata(code, name))


def _as_argument(name: str) -> str:
    return f"./{name}" if name.startswith("-") else name
