import json
import subprocess
import sys
from pathlib import Path

import pytest


def bisect(folder, *arguments):
    command = [Path(sys.executable).with_name("bisect"), *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.engine
def test_the_scaffold_runs_as_it_is(tmp_path):
    made = bisect(tmp_path, "new", "lost-actor")
    assert made.stdout.endswith("  bisect run lost-actor\n")
    done = bisect(tmp_path, "run", "lost-actor", "--ray", "2.23.0", "--json")
    assert done.returncode == 0, done.stderr
    trial = json.loads(done.stdout)["trials"][-1]
    assert trial["verdicts"] == {"actor-lost": "absent"}
    assert [event["node"] for event in trial["timeline"] if event["kind"] == "fault"] == ["worker-1"]


def test_a_path_is_made_with_its_parents(tmp_path):
    assert bisect(tmp_path, "new", "my bugs/lost-actor").stdout.endswith("bisect run 'my bugs/lost-actor'\n")
    folder = tmp_path / "my bugs/lost-actor"
    files = sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.*"))
    assert files == ["README.md", "programs/start_actor.py", "regression.toml", "test_lost_actor.py"]
    assert (folder / "README.md").read_text().startswith("# lost-actor\n")


@pytest.mark.parametrize("taken", ["mine", "mine/notes.txt"])
def test_nothing_is_overwritten(tmp_path, taken):
    file = tmp_path / taken
    file.parent.mkdir(exist_ok=True)
    file.write_text("my notes")
    done = bisect(tmp_path, "new", "mine")
    assert (done.returncode, "exists already" in done.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["my notes"]


@pytest.mark.parametrize("name", ["a::b", "two words", "2.3", ".", ""])
def test_a_name_that_commands_would_misread_is_refused(tmp_path, name):
    done = bisect(tmp_path, "new", name)
    assert (done.returncode, "cannot name a regression" in done.stderr) == (2, True)
    assert not any(tmp_path.iterdir())
