"""Ranges of releases, as known ranges spell them."""

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ray_bisect.model.errors import UsageError


def parse_range(text: str) -> list[SpecifierSet]:
    """The alternatives of a range: `all`, `none`, or specifiers joined by `or`."""
    spelled = text.strip()
    if spelled == "none":
        return []
    if spelled == "all":
        return [SpecifierSet()]
    try:
        alternatives = [SpecifierSet(part) for part in re.split(r"\bor\b", spelled)]
    except InvalidSpecifier:
        alternatives = []
    # An empty specifier would quietly match everything.
    if not alternatives or not all(alternatives):
        raise UsageError(
            f"{text!r} is not a range of releases. Write 'all', 'none', or specifiers such as "
            "'>=2.37,<2.41 or ==2.50.0'."
        )
    return alternatives


def in_range(version: str, text: str) -> bool:
    return any(specifier.contains(version, prereleases=True) for specifier in parse_range(text))
