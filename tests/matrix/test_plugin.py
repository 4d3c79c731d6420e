"""`pytest --ray`, as a user runs it."""

import json
import os
import signal

import pytest
from junitparser import JUnitXml

from ray_bisect.home import Home
from ray_bisect.releases import load_catalog

OWN_CLUSTER = """
import sys
import pytest

@pytest.fixture
def cluster():
    return "theirs"

def test_theirs(cluster):
    assert cluster == "theirs"
    assert not {"docker", "rich", "jinja2", "ray_bisect.trial"} & set(sys.modules)
"""


def endings(path):
    cases = [case for suite in JUnitXml.fromfile(str(path)) for case in suite]
    return {case.name: " ".join(type(ending).__name__ for ending in case.result) for case in cases}


def test_a_project_with_its_own_cluster_fixture_is_left_alone(stage):
    (stage.folder / "test_theirs.py").write_text(OWN_CLUSTER)
    status, output = stage.run("pytest", "-q")
    assert (status, "1 passed" in output, "Ray matrix" in output) == (0, True, False)


def test_a_matrix_says_when_its_list_of_releases_may_lack_the_newest(stage, loopback_index, monkeypatch):
    monkeypatch.setenv("RAY_BISECT_HOME", str(stage.folder / "home"))
    loopback_index.list("ray-2.1.0-cp310-cp310-manylinux2014_x86_64.whl")
    load_catalog(home := Home.locate())
    (cached,) = home.cache.glob("releases/*")
    os.utime(cached, (0, 0))
    loopback_index.stop()
    _, output = stage.add().run("pytest", "--ray", "latest", "--collect-only")
    assert "Using the list that was fetched earlier" in output


@pytest.mark.engine
def test_each_regression_gets_its_own_boundaries_and_its_own_modules(stage):
    stage.add("one", affects="<2.23").add("two", affects=">=2.0.1")
    status, output = stage.run("pytest", "--collect-only", "-q", "-k", "scripted")
    assert status == 0
    for wanted in ("one/test_scene.py::test_scripted[2.22.0]", "two/test_scene.py::test_scripted[2.0.1]"):
        assert wanted in output
    assert "two/test_scene.py::test_scripted[2.22.0]" not in output


@pytest.mark.engine
def test_verdicts_become_outcomes_and_a_scene_runs_once_under_xdist(stage):
    stage.add(needs=">=2").script({"2.1.0": "present"})
    status, output = stage.run(
        "pytest", "regressions", "--ray", "1.13,2.1,2.23", "-n", "2", "--junitxml=a.xml"
    )
    assert status == 0
    assert "4 passed, 2 skipped, 1 xfailed" in output
    assert "No surprises in 6 cells" in output
    assert stage.runs == {"2.1.0": 1, "control-2.1.0": 1, "2.23.0": 1}

    status, output = stage.run("bisect", "report", "a.xml", "--out", "merged")
    assert status == 0
    assert endings(stage.folder / "merged/junit.xml") == {
        "scripted[1.13.0]": "Skipped",
        "scripted[2.1.0]": "Skipped",
        "scripted[2.23.0]": "",
        "never[1.13.0]": "Skipped",
        "never[2.1.0]": "",
        "never[2.23.0]": "",
        "test_without_a_cluster": "",
    }


@pytest.mark.engine
def test_a_disagreement_is_run_again_before_it_is_named(stage):
    stage.add().script({"2.1.0": "absent present", "2.23.0": "untestable"})
    status, output = stage.run("pytest", "--ray", "2.1,2.23", "-k", "scripted", "--junitxml=a.xml")
    assert status == 1
    assert "Flaky on 2.1.0 (1 absent, 1 present), which is not declared: it showed" in output
    assert "Untestable on 2.23.0 in 2 of 2 trials, against needs='all': no such feature yet" in output
    assert set(endings(stage.folder / "a.xml").values()) == {"Failure"}


@pytest.mark.engine
def test_a_control_that_breaks_is_an_error_and_no_known_bug(stage):
    stage.add().script({"2.1.0": "present", "control-2.1.0": "error"})
    status, output = stage.run("pytest", "--ray", "2.1", "-k", "scripted", "--junitxml=a.xml")
    assert status == 1
    assert "The control on 2.1.0 failed 3 times: the scene fell over" in output
    assert endings(stage.folder / "a.xml") == {"test_scripted[2.1.0]": "Error"}


@pytest.mark.engine
@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--ray", "2.13", "-n", "2"], 4, "The nearest are 2.12.0 and 2.20.0"),
        (["--ray", "1.13"], 5, "2 skipped"),
        (["--ray", "2.1", "-k", "without"], 5, "The matrix is empty"),
        (["--ray", "2.1", "--shard", "2/2", "-k", "scripted"], 0, "deselected"),
    ],
)
def test_without_a_trial_only_an_idle_shard_is_green(stage, arguments, status, words):
    found, output = stage.add(needs=">=2").run("pytest", *arguments)
    assert (found, words in output, stage.runs) == (status, True, {})


@pytest.mark.engine
def test_sigterm_still_leaves_junit_and_partial_reports(stage):
    stage.add(affects="none").script({"2.23.0": "hang"})
    with stage.start("pytest", "--ray", "2.1,2.23", "--junitxml=a.xml", "--ray-out=out") as process:
        stage.wait_until(lambda: (stage.folder / "hanging").exists() or process.poll() is not None)
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert process.returncode == pytest.ExitCode.INTERRUPTED
    assert endings(stage.folder / "a.xml")["test_scripted[2.1.0]"] == ""
    assert json.loads((stage.folder / "out/result.json").read_text())["partial"]
    assert endings(stage.folder / "out/junit.xml")["scripted[2.23.0]"] == "Error"
