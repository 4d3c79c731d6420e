import json
import shutil
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path

import pytest

from ray_bisect.model.environments import Release
from ray_bisect.releases import Catalog


@pytest.fixture
def catalog():
    versions = [
        "1.13.0",
        "2.0.0",
        "2.1.0",
        "2.22.0",
        "2.23.0",
        "2.36.1",
        "2.37.0",
        "2.40.0",
        "2.41.0",
        "2.61.0",
    ]
    return Catalog(
        Release(ray, date.today() - timedelta(days=10 * age)) for age, ray in enumerate(versions[::-1])
    )


class Stage:
    """A user's project with scripted regressions in `regressions/`."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "pytest.ini").write_text("[pytest]\naddopts = --import-mode=importlib --strict-markers\n")
        self.script({})

    def add(self, name="sample", affects="<2.23", needs="all"):
        regression = self.folder / "regressions" / name
        regression.mkdir(parents=True)
        shutil.copy(Path(__file__).parent / "sample/scene.py", regression / "test_scene.py")
        (regression / "script.py").write_text(f"AFFECTS = {affects!r}\nNEEDS = {needs!r}\n")
        return self

    def script(self, verdicts):
        (self.folder / "script.json").write_text(json.dumps(verdicts))

    @property
    def runs(self):
        return {file.stem: file.stat().st_size for file in self.folder.glob("*.runs")}

    def start(self, program, *arguments):
        command = [Path(sys.executable).with_name(program), *arguments]
        return subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def run(self, program, *arguments):
        """The exit status, and the output with its line breaks undone."""
        with self.start(program, *arguments) as process:
            output, _ = process.communicate()
        print(output)
        return process.returncode, " ".join(output.split())

    def wait_until(self, condition, seconds=600):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.2)


@pytest.fixture
def stage(tmp_path, monkeypatch):
    monkeypatch.setenv("SAMPLE_STAGE", str(tmp_path))
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    return Stage(tmp_path)
