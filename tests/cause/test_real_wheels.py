import re
import subprocess
import sys

import pytest
from commands import bisect
from ray_history import RayHistory, serving

pytestmark = [pytest.mark.engine, pytest.mark.slow]

# Importing Ray 2.6.0 removes the handlers of other loggers, and importing 2.5.1 does not.
REPRO = """\
import logging
mine = logging.getLogger("mine")
mine.addHandler(logging.NullHandler())
import ray
assert mine.handlers and not mine.disabled
"""


def test_a_commit_search_over_real_wheels(tmp_path, docker_engine, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    architecture, wheels = docker_engine.architecture, {}
    for version in ("2.5.1", "2.6.0"):
        platform = (
            "--python-version=3.10",
            f"--platform=manylinux2014_{architecture}",
            "--only-binary=:all:",
        )
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", *platform]
        subprocess.run([*download, f"--dest={tmp_path / version}", f"ray=={version}"], check=True)
        (wheels[version],) = (tmp_path / version).iterdir()
    history = RayHistory(tmp_path, "2.5.1", "2.6.0")
    for subject, version in {"fork of the old": "2.5.1", "master 3": "2.5.1", "master 4": "2.6.0"}.items():
        history.wheel_of(subject, architecture).hardlink_to(wheels[version])
    (script := tmp_path / "case" / "repro.py").parent.mkdir()
    script.write_text(REPRO)

    with serving(history.store) as url:
        done = bisect(
            *(tmp_path, str(script), "--no-cluster", "--good", "2.5.1", "--bad", "2.6.0", "--deterministic"),
            *("--commits", "--ray-repo", str(history.folder), "--wheel-url", url, "--fresh"),
        )

    print(done.stderr, done.stdout)
    (change,) = done.result["behaviours"][0]["changes"]
    assert (change["cause"]["culprit"], done.status) == ("ray", 0)
    assert change["commits"]["suspects"] == [{"id": history.ids["master 4"], "subject": "master 4"}]
    assert "untestable" in {trial["verdicts"]["repro"] for trial in done.result["further_trials"]}
    counts = [int(count) for count in re.findall(r"(\d+) trials? done", done.stderr)]
    assert counts == sorted(counts)
    assert counts[-1] > len(done.result["trials"])
