"""Prints, as JSON, the first line of this node's Ray logs that matches a pattern, if any."""

import json
import re
import sys
from pathlib import Path

# The last two are for a repro that gives Ray a _temp_dir of its own.
SESSIONS = ("tmp/ray/session_2*", "tmp/*/session_2*", "tmp/*/*/session_2*")


def first_match(pattern: "re.Pattern[str]", root: Path) -> "str | None":
    for session in dict.fromkeys(found for place in SESSIONS for found in sorted(root.glob(place))):
        for path in sorted(session.glob("logs/**/*")):
            try:
                with path.open(errors="replace") as log:
                    for line in iter(lambda: log.readline(1 << 20), ""):
                        found = pattern.search(line)
                        if found:
                            return f"{path.name}: {line[max(0, found.start() - 60) :][:200].strip()}"
            except (IsADirectoryError, FileNotFoundError):
                continue
    return None


if __name__ == "__main__":
    json.dump({"match": first_match(re.compile(sys.argv[1]), Path("/"))}, sys.stdout)
