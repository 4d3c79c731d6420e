"""The packages that a repro asks for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ray_bisect.model.errors import UsageError
from ray_bisect.repro.decoding import plain_spaces, read_text

_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(.+)")
_PIP_NAMES = {
    "PIL": "pillow",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "grpc": "grpcio",
    "pkg_resources": "setuptools",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "tree": "dm-tree",
    "yaml": "pyyaml",
}


@dataclass(frozen=True)
class Wanted:
    packages: tuple[str, ...]
    extras: tuple[str, ...]
    """Of Ray, from lines such as `ray[data]`."""
    notes: tuple[str, ...]


def is_requirement(text: str) -> bool:
    try:
        Requirement(text)
    except InvalidRequirement:
        return False
    return True


def package_for(module: str) -> str:
    return _PIP_NAMES.get(module, module)


def sort_out(requirements: Iterable[str]) -> Wanted:
    """Sets Ray's own lines aside: the release is the one thing that a repro cannot choose."""
    packages: set[str] = set()
    extras: set[str] = set()
    notes = []
    for text in requirements:
        try:
            requirement = Requirement(text)
        except InvalidRequirement as error:
            raise UsageError(f"{text!r} is not a requirement. Write it as pip does: 'pandas<2'.") from error
        if canonicalize_name(requirement.name) != "ray":
            packages.add(str(requirement))
            continue
        extras |= requirement.extras
        if requirement.specifier or requirement.url:
            notes.append(f"The pin {text} is ignored: each trial installs the release under test.")
    return Wanted(tuple(sorted(packages)), tuple(sorted(extras)), tuple(notes))


def read_requirements(path: Path, _within: tuple[Path, ...] = ()) -> list[str]:
    if path.resolve() in _within:
        raise UsageError(f"{path} includes itself. Remove that -r line.")
    found = []
    for raw in plain_spaces(read_text(path)).replace("\\\n", " ").split("\n"):
        line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", raw).strip()
        if included := _INCLUDE.fullmatch(line):
            found += read_requirements(path.parent / included[1], (*_within, path.resolve()))
        elif is_requirement(line):
            found.append(line)
        elif line:
            # Only the first word: an index's address can hold a password.
            shown = re.split(r"[ =]", line)[0] if line.startswith("-") else line
            raise UsageError(
                f"{path}: cannot use {shown!r}. Only requirements and -r lines are read. "
                "Set an index in pip's or uv's own settings, and keep local code beside the script."
            )
    return found
