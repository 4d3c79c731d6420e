"""Days, as users write them. They are in UTC."""

import re
from datetime import UTC, date, datetime, timedelta

from ray_bisect.model.errors import UsageError


def is_day(text: str | None) -> bool:
    return bool(text and re.fullmatch(r"today|\d{4}[-/]\d\d?[-/]\d\d?", text.strip().lower()))


def parse_day(text: str, option: str) -> date:
    today = datetime.now(UTC).date()
    try:
        day = (
            today
            if text.strip().lower() == "today"
            else datetime.strptime(text.strip().replace("/", "-"), "%Y-%m-%d").date()
        )
    except ValueError:
        raise UsageError(f"{option} {text!r} is not a day. Write one such as 2023-11-04, or today.") from None
    # East of Greenwich it is tomorrow already.
    if day > today + timedelta(days=1):
        raise UsageError(f"{option} {text} is in the future. Give {today} or an earlier day.")
    return min(day, today)


def parse_deps(text: str, option: str) -> date | None:
    """None for each release's own day."""
    return None if text == "release-day" else parse_day(text, option)
