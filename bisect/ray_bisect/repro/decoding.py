"""Turning files, as people save and paste them, into clean text."""

import codecs
import re
from pathlib import Path

from ray_bisect.model.errors import UsageError

TEXT_LIMIT = 20 << 20

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CODING = re.compile(r"\A((?:[ \t\f]*(?:#.*)?\n)??[ \t\f]*#.*?coding[:=][ \t]*)([-\w.]+)")
_ODD_SPACES = dict.fromkeys(map(ord, "\u00a0\u2002\u2003\u2007\u2009\u202f"), " ")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"), "")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file.read(TEXT_LIMIT + 1), str(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error


def decode(data: bytes, name: str) -> str:
    """Text with plain line ends and no byte order mark."""
    if len(data) > TEXT_LIMIT:
        raise UsageError(f"{name} is over {TEXT_LIMIT >> 20} MB. Keep its data in a file beside it.")
    try:
        text = _decoded(data)
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(f"{name} is not a text file. Save it as UTF-8, or run it with `-- COMMAND`.")
    return re.sub(r"\r*\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a"))


def _decoded(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding)
    # Code is mostly ASCII, so in UTF-16 without a mark every other byte is zero.
    for zeros, encoding in ((data[1::2], "utf-16-le"), (data[0::2], "utf-16-be")):
        if zeros.count(0) > len(data) / 4:
            return data.decode(encoding)
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        declared = _CODING.match(data.decode("latin-1"))
    try:
        return data.decode(declared[2] if declared else "cp1252")
    except (LookupError, UnicodeError):
        return data.decode("latin-1")


def declare_utf8(text: str) -> str:
    """Copies are written in UTF-8, whatever the original's coding line says."""
    return _CODING.sub(r"\1utf-8", text)


def without_colours(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)


def plain_spaces(text: str) -> str:
    """Web pages indent with no-break spaces and terminals leave colour codes. Python refuses both."""
    return without_colours(text).translate(_ODD_SPACES | _INVISIBLE)


def dedent(text: str) -> str:
    """Removes the margin of the first line of code from every line that has it.

    Unlike textwrap's, it is not stopped by a comment or the inside of a string that starts further left.
    """
    first = re.search(r"^([ \t]*)[^\s#]", text, re.MULTILINE)
    if not first or not first[1]:
        return text
    return "\n".join(line.removeprefix(first[1]) for line in text.split("\n"))
