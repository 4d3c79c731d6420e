"""Finding the release that a bug report was seen on."""

import re

from ray_bisect.repro.decoding import plain_spaces

_VERSION = r"v?([1-9]\.\d{1,3}(?:\.\d{1,2})?(?:rc\d+)?)(?!\.?\w)"
_RAY_VERSION = re.compile(
    rf"(?<![\w/.-])ray(?:\[[\w, -]*\])?(?:[\s:=,|*`'\"(-]|\.__version__|version|is)*?{_VERSION}",
    re.IGNORECASE,
)
_VERSIONS_SECTION = re.compile(
    r"^\W*Versions?(?: ?/ ?Dependencies)?\W*$(.*?)(?=^#+ |^\W*Reproduction script|\Z)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_PASSED_THERE = re.compile(r"(?<!not )(?<!n't )\b(?:work(?:s|ed)|fine|fixed)\b[^.,;\n]*\Z", re.IGNORECASE)


def reported_versions(text: str) -> list[str]:
    """The Ray versions that the report says it failed on. Its `Versions` section speaks first."""
    text = plain_spaces(text)
    section = heading[1] if (heading := _VERSIONS_SECTION.search(text)) else ""
    bare = re.findall(rf"\A\W*{_VERSION}[ \t`*]*$", section, re.MULTILINE)
    found = _versions_in(section) or bare or _versions_in(text)
    return list(dict.fromkeys(version if version.count(".") == 2 else f"{version}.0" for version in found))


def _versions_in(text: str) -> list[str]:
    return [
        found[1]
        for found in _RAY_VERSION.finditer(text)
        if not _PASSED_THERE.search(text[max(0, found.start() - 40) : found.start()])
        and not re.match(r"\W*(?:work(?:s|ed)|is fine)\b", text[found.end() : found.end() + 20])
    ]
