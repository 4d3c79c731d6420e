"""Inline script metadata (PEP 723), with our own table in it."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ray_bisect.model.behaviours import Known
from ray_bisect.model.errors import UsageError
from ray_bisect.model.ranges import parse_range

_USUAL_PYTHON = "3.10"
_OTHER_PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.9", "3.8")


@dataclass(frozen=True)
class Metadata:
    dependencies: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    good: str | None = None
    bad: str | None = None
    python: str | None = None
    known: Known = field(default_factory=Known)


def read_metadata(text: str, name: str) -> Metadata:
    try:
        document = tomllib.loads(_toml_in(text, name))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"The `# /// script` block of {name} is not valid TOML: {error}.") from error
    dependencies = document.get("dependencies", [])
    if not isinstance(dependencies, list) or not all(isinstance(item, str) for item in dependencies):
        raise UsageError(f'In {name}, dependencies must be a list of strings, such as ["pandas<2"].')
    tools = document.get("tool", {})
    table = tools.get("ray-bisect", tools.get("ray_bisect", {})) if isinstance(tools, dict) else None
    if not isinstance(table, dict):
        raise UsageError(f"In {name}, write the settings under a [tool.ray-bisect] line.")
    good, bad, python = (_version(table, key, name) for key in ("good", "bad", "python"))
    known = _known(table, name)
    return Metadata(tuple(dependencies), table, good, bad, python or _python_for(document, name), known)


def _toml_in(text: str, name: str) -> str:
    lines = [line.strip() for line in text.split("\n")]
    starts = [index for index, line in enumerate(lines) if line == "# /// script"]
    if not starts:
        return ""
    if len(starts) > 1:
        raise UsageError(f"{name} has {len(starts)} `# /// script` blocks. Keep one.")
    content = []
    for line in lines[starts[0] + 1 :]:
        if line and not line.startswith("#"):
            break
        content.append(re.sub(r"^# ?", "", line))
    if "///" not in content:
        raise UsageError(f"The `# /// script` block of {name} never ends. Close it with a `# ///` line.")
    # Empty lines in front keep the parser's line numbers those of the file.
    return "\n" * (starts[0] + 1) + "\n".join(content[: content.index("///")])


def _version(table: dict[str, Any], key: str, name: str) -> str | None:
    value = table.pop(key, None)
    if value is None or isinstance(value, str):
        return value
    raise UsageError(f'In {name}, put the version in quotes, as in {key} = "3.10": as a number, 3.10 is 3.1.')


def _known(table: dict[str, Any], name: str) -> Known:
    """The ranges that a matrix holds the repro's verdicts against."""
    ranges = {key: table.pop(key) for key in ("affects", "needs", "flaky") if key in table}
    for key, text in ranges.items():
        if not isinstance(text, str):
            raise UsageError(f'In {name}, write a range in quotes, as in {key} = ">=2.37,<2.41".')
        parse_range(text)
    return Known(**ranges)


def _python_for(document: Mapping[str, Any], name: str) -> str | None:
    """None when the usual choice will do."""
    wanted = document.get("requires-python", "")
    try:
        specifier = SpecifierSet(str(wanted))
    except InvalidSpecifier as error:
        raise UsageError(f'In {name}, requires-python {wanted!r} should look like ">=3.10".') from error
    for python in (_USUAL_PYTHON, *_OTHER_PYTHONS):
        if any(specifier.contains(f"{python}.{patch}") for patch in range(30)):
            return None if python == _USUAL_PYTHON else python
    raise UsageError(f"In {name}, requires-python {wanted!r} leaves no Python that Ray runs on.")
