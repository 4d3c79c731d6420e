"""Files of format 1, cut down from real runs. They never change, and every later version opens them."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import msgspec

from ray_bisect.home import Home
from ray_bisect.ledger import Ledger
from ray_bisect.report import result_json
from ray_bisect.report.files import write_reports

STORED = Path(__file__).with_name("1")


def holds(now, then):
    """Whether all of `then` is in `now`, which may have further keys."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_the_result_opens_whole(tmp_path):
    stored = (STORED / "result.json").read_text()
    write_reports(result_json.loads(stored), tmp_path)

    assert holds(json.loads((tmp_path / "result.json").read_text()), json.loads(stored))
    report = (tmp_path / "report.md").read_text()
    assert "fixed in 2.23.0" in report
    assert "Ray itself did it" in report


def test_the_ledger_opens_whole(tmp_path):
    home = Home(tmp_path, tmp_path)
    with contextlib.closing(sqlite3.connect(shutil.copy(STORED / "ledger.sqlite", tmp_path))) as database:
        trials = dict(database.execute("SELECT key, record FROM trials ORDER BY rowid"))
        ((search,),) = database.execute("SELECT search FROM searches")

    ledger = Ledger(home)
    now = json.loads(msgspec.json.encode([ledger.records([*trials]), ledger.searches()]))

    assert holds(now, [[*map(json.loads, trials.values())], [json.loads(search)]])
    assert (len(trials), ledger.warnings) == (3, [])


def test_a_damaged_row_is_passed_over_and_kept(tmp_path):
    with contextlib.closing(sqlite3.connect(shutil.copy(STORED / "ledger.sqlite", tmp_path))) as database:
        keys = [key for (key,) in database.execute("SELECT key FROM trials")]
        with database:
            database.execute("UPDATE trials SET record = '{' WHERE rowid = 1")

        ledger = Ledger(Home(tmp_path, tmp_path))

        assert (len(ledger.records(keys)), len(ledger.warnings)) == (2, 1)
        assert database.execute("SELECT count(*) FROM trials").fetchone() == (3,)
