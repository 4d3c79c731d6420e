"""Which of the user's files a node gets."""

import ast
import os
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from ray_bisect.model.errors import UsageError
from ray_bisect.repro.bundle import File
from ray_bisect.repro.decoding import TEXT_LIMIT, decode
from ray_bisect.repro.habits import imports
from ray_bisect.repro.python_text import clean, parse

SIZE_LIMIT = 100 << 20
COUNT_LIMIT = 10_000
SHELL_SUFFIXES = (".sh", ".bash")

_LEFT_OUT = ("__pycache__", "node_modules", "bisect-results")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_NAMING_SUFFIXES = (".yaml", ".yml", *SHELL_SUFFIXES)
# How a shell script says "beside me": $HERE/, "${DIR}"/ or $(dirname "$0")/.
_OWN_FOLDER = re.compile(r"""(?:\$\{?(?!HOME\b)\w+\}?|\))"?/""")
_MEASURING_SECONDS = 1.0


class Copy:
    """Files under one folder, by their relative POSIX names."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.notes: list[str] = []
        self.files: dict[str, File] = {}
        self.programs: dict[str, str] = {}
        """The entry and all the code that it was seen to reach."""
        self._sizes: dict[str, int] = {}

    def add_everything(self) -> None:
        self._add(self._walk(self.root))

    def add_program(self, name: str, text: str, *, python: bool, executable: bool = False) -> None:
        """Adds the entry, what it imports or names, and so on from those."""
        self.files[name] = File(text.encode(errors="replace"), executable)
        self.follow(name, text, python=python)

    def follow(self, name: str, text: str, *, python: bool) -> None:
        pending = [(name, text, python)]
        self.programs[name] = text
        while pending:
            name, text, python = pending.pop()
            for found in self._add(self._named_by(name, text, python)):
                if found not in self.programs and (code := self._code_of(found)) is not None:
                    self.programs[found] = code
                    pending.append((found, code, found.endswith(".py")))

    def _code_of(self, name: str) -> str | None:
        content = self.files[name].content
        is_code = name.endswith((".py", *_NAMING_SUFFIXES)) or content.startswith(b"#!")
        return content.decode(errors="replace") if is_code and b"\0" not in content else None

    def _named_by(self, name: str, text: str, python: bool) -> Iterator[Path]:
        here = (self.root / name).parent
        tree = parse(text) if python else None
        strings = [_OWN_FOLDER.sub(" ", re.sub(r"(?m)^\s*#.*", "", text))]
        if tree is not None:
            unused = {id(part) for node in ast.walk(tree) for part in _never_paths(node)}
            constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant))
            strings = [n.value for n in constants if isinstance(n.value, str) and id(n) not in unused]
        for folder in dict.fromkeys((here, self.root)):
            for module, _ in imports(tree) if tree else ():
                yield from self._module(folder, module.lstrip(".").split(".")[0], plain_folders=True)
            for string in dict.fromkeys(strings):
                yield from self._mentioned(folder, string, whole_folders=tree is None)

    def _module(self, folder: Path, name: str, *, plain_folders: bool) -> Iterator[Path]:
        if os.path.isfile(folder / f"{name}.py"):  # noqa: PTH113 (Path's raises on a name that is too long)
            yield folder / f"{name}.py"
        elif os.path.isfile(folder / name / "__init__.py"):  # noqa: PTH113
            yield from self._walk(folder / name)
        elif plain_folders and name.isidentifier() and name != "ray" and (folder / name).is_dir():
            yield from (path for path in self._walk(folder / name) if path.suffix == ".py")

    def _mentioned(self, folder: Path, string: str, *, whole_folders: bool) -> Iterator[Path]:
        quoted = [single or double for single, double in re.findall(r"'([^'\n]+)'|\"([^\"\n]+)\"", string)]
        for word in dict.fromkeys([string, *quoted, *re.findall(r"[\w.*/+@-]+", string)]):
            relative = PurePosixPath(word)
            if not relative.parts or relative.is_absolute() or "\0" in word or relative.name == "..":
                continue
            # Hidden folders, such as .ssh, are where secrets are kept.
            if any(part.startswith(".") for part in relative.parts[:-1]):
                continue
            if os.path.isfile(folder / relative):  # noqa: PTH113
                yield folder / relative
            elif os.path.isdir(folder / relative):  # noqa: PTH112
                is_path = word == string or "/" in word or whole_folders
                if is_path and word != "ray" and _is_wanted(folder / relative):
                    yield from self._walk(folder / relative)
            elif re.fullmatch(r"[\w./-]*\*[\w-]*\.\w+", word):
                yield from (path for path in folder.glob(str(relative)) if path.is_file())
            if word.split(".")[0].isidentifier():
                yield from self._module(folder, word.split(".")[0], plain_folders=False)

    def _walk(self, top: Path) -> Iterator[Path]:
        for folder, folders, names in os.walk(top):
            linked = [name for name in folders if Path(folder, name).is_symlink()]
            self.notes += [
                f"{Path(folder, name)} is a link to a folder, so it is not copied." for name in linked
            ]
            folders[:] = sorted(name for name in folders if _is_wanted(Path(folder, name)))
            paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
            yield from (path for path in paths if path.is_file())

    def _add(self, paths: Iterable[Path]) -> list[str]:
        """Measures all before reading any, so that a folder that is too big is refused at once."""
        names = []
        total = sum(self._sizes.values())
        remaining = iter(paths)
        for path in remaining:
            name = path.relative_to(self.root).as_posix()
            if name.split("/")[0] in ("ray", "ray.py"):
                self.notes.append(
                    f"{self.root / name.split('/')[0]} would hide the Ray under test: not copied."
                )
                continue
            if not path.resolve().is_relative_to(self.root.resolve()):
                self.notes.append(f"{path} links to a file outside {self.root}, so it is not copied.")
                continue
            names.append(name)
            if name not in self._sizes:
                self._sizes[name] = path.stat().st_size
                total += self._sizes[name]
            if total > SIZE_LIMIT or len(self._sizes) > COUNT_LIMIT:
                raise UsageError(self._too_much(remaining, by_size=total > SIZE_LIMIT))
        for name in names:
            if name not in self.files:
                self.files[name] = _read(self.root / name)
        return names

    def _too_much(self, remaining: Iterator[Path], *, by_size: bool) -> str:
        deadline = time.monotonic() + _MEASURING_SECONDS
        at_least = ""
        for path in remaining:
            self._sizes[path.relative_to(self.root).as_posix()] = path.lstat().st_size
            if time.monotonic() > deadline:
                at_least = "at least "
                break
        parts: Counter[str] = Counter()
        for name, size in self._sizes.items():
            first, slash, _ = name.partition("/")
            parts[first + slash] += size if by_size else 1
        largest = ", ".join(
            f"{name} ({at_least}{f'{amount / (1 << 20):,.0f} MB' if by_size else f'{amount:,} files'})"
            for name, amount in parts.most_common(3)
        )
        return (
            f"A repro's files may be {SIZE_LIMIT >> 20} MB and {COUNT_LIMIT:,} files at most, and those in "
            f"{self.root} are more. The largest parts: {largest}. Move the repro to a folder of its own."
        )


def _never_paths(node: ast.AST) -> Iterable[ast.AST | None]:
    """Docstrings and keys: batch["data"] does not name the folder data/."""
    if isinstance(node, ast.Expr):
        return [node.value]
    if isinstance(node, ast.Subscript):
        return [node.slice]
    if isinstance(node, ast.Dict):
        return node.keys
    return [node.left, *node.comparators] if isinstance(node, ast.Compare) else []


def _is_wanted(folder: Path) -> bool:
    is_environment = any(os.path.lexists(folder / mark) for mark in _ENVIRONMENT_MARKS)
    return not (folder.name.startswith(".") or folder.name in _LEFT_OUT or is_environment)


def _read(path: Path) -> File:
    """Code is cleaned as the entry is. Data stays as it is, byte for byte."""
    try:
        content = path.read_bytes()
        executable = bool(path.stat().st_mode & 0o100)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    is_script = content.startswith(b"#!") and b"\0" not in content
    if (path.suffix in (".py", *SHELL_SUFFIXES) or is_script) and len(content) <= TEXT_LIMIT:
        text = decode(content, str(path))
        content = (clean(text) if path.suffix == ".py" else text).encode(errors="replace")
    return File(content, executable or is_script)
