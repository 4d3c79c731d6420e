import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from junitparser import JUnitXml

from ray_bisect.model.behaviours import Known
from ray_bisect.model.errors import MachineryError, UsageError
from ray_bisect.model.findings import Finding, Outcome
from ray_bisect.model.matrix import Row, Shard
from ray_bisect.model.results import Result, ResultKind
from ray_bisect.report.exit_status import exit_status
from ray_bisect.report.files import write_reports
from ray_bisect.report.result_json import dumps, loads


def endings(result, folder):
    write_reports(result, folder)
    cases = [case for suite in JUnitXml.fromfile(str(folder / "junit.xml")) for case in suite]
    return {case.name: " ".join(f"{type(end).__name__} {end.type}" for end in case.result) for case in cases}


def test_json_has_the_promised_keys(search):
    document = json.loads(dumps(search))
    assert (document["schema"], document["target"], document["partial"]) == (1, "worker-leak", False)
    leak = document["behaviours"][0]
    assert (leak["outcome"], leak["premise_held"], leak["safe_from"]) == ("changed", False, "2.23.0")
    promised = {"kind": "fixed", "before": "2.22.0", "after": "2.23.0", "confidence": 0.975, "untestable": []}
    assert leak["changes"] == [{**promised, "cause": None, "commits": None, "shift": None}]
    assert document["trials"][0].keys() >= {"ray", "python", "verdicts", "reasons", "seconds", "reused"}


def test_only_a_search_has_behaviours(search, matrix):
    assert "behaviours" not in json.loads(dumps(replace(search, kind=ResultKind.RUN, behaviours=())))
    document = json.loads(dumps(matrix({"2.1.0": "present"})))
    assert "behaviours" not in document
    assert [(cell["ray"], cell["standing"]) for cell in document["cells"]] == [("2.1.0", "known")]


def test_json_reads_back_past_unknown_keys(search, matrix):
    for result in (search, matrix({"2.1.0": "present"}, shard=Shard(1, 2))):
        document = json.loads(dumps(result))
        document["later"] = document["trials"][0]["later"] = 1
        assert loads(json.dumps(document)) == result
        assert dumps(loads(dumps(result))) == dumps(result)


def test_a_result_with_few_keys_is_written_again_with_all():
    trial = {"ray": "2.1.0", "python": "3.10", "verdicts": {}, "reasons": {}, "seconds": 1}
    document = json.loads(dumps(loads(json.dumps({"schema": 1, "target": "a", "trials": [trial]}))))
    assert (document["partial"], document["trials"][0]["reused"]) == (False, False)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("{", "not JSON"), ("[]", "no `schema`"), ('{"schema": 2}', "Upgrade"), ('{"schema": 1}', "damaged")],
)
def test_other_json_is_refused(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        loads(text)


def test_a_search_has_one_case_for_each_behaviour_and_release(search, tmp_path):
    cases = endings(search, tmp_path)
    assert len(cases) == 10
    assert (cases["leak[2.22.0]"], cases["leak[2.23.0]"]) == ("Failure present", "")


def test_a_matrix_tells_known_bugs_from_surprises_and_errors(matrix, tmp_path):
    verdicts = {
        "1.13.0": "",
        "2.0.0": "error present",
        "2.1.0": "absent absent",
        "2.3.0": "absent present",
        "2.9.3": "untestable untestable",
        "2.22.0": "error",
        "2.23.0": "absent",
        "2.40.0": "",
        "2.61.0": "present error",
    }
    assert endings(matrix(verdicts, Known(affects="<2.23", needs=">=2")), tmp_path) == {
        "leak[1.13.0]": "Skipped untestable",
        "leak[2.0.0]": "Skipped pytest.xfail",
        "leak[2.1.0]": "Failure surprise",
        "leak[2.3.0]": "Failure flaky",
        "leak[2.9.3]": "Failure surprise",
        "leak[2.22.0]": "Error error",
        "leak[2.23.0]": "",
        "leak[2.40.0]": "Error error",
        "leak[2.61.0]": "Error error",
    }


def test_junit_keeps_to_what_jenkins_strictest_schema_allows(matrix, tmp_path):
    ending = {"type", "message"}
    allowed = {
        "testsuites": ({"name", "time", "tests", "failures", "errors"}, {"testsuite"}),
        "testsuite": ({"name", "time", "tests", "failures", "errors", "skipped"}, {"properties", "testcase"}),
        "properties": (set(), {"property"}),
        "property": ({"name", "value"}, set()),
        "testcase": ({"name", "time", "classname"}, {"skipped", "error", "failure", "system-out"}),
        "system-out": (set(), set()),
        **dict.fromkeys(["skipped", "error", "failure"], (ending, set())),
    }
    write_reports(matrix({"2.1.0": "present", "2.3.0": "error", "2.23.0": "present present"}), tmp_path)
    for element in ElementTree.parse(tmp_path / "junit.xml").iter():
        attributes, children = allowed[element.tag]
        assert set(element.attrib) == attributes
        assert {child.tag for child in element} <= children


def test_an_empty_or_unfinished_matrix_is_not_green(matrix, tmp_path):
    for result in (matrix({}), matrix({"2.23.0": "absent"}, partial=True)):
        assert endings(result, tmp_path)["complete"] == "Error incomplete"
        assert exit_status(result) == 4


@settings(max_examples=40, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=st.text(st.characters() | st.sampled_from("\x00\x1b\r<&]>\ud800\uffff"), min_size=1))
def test_any_text_gives_files_that_read_back(trial, tmp_path, text):
    odd = trial("2.1.0", text, verdicts={text: "present"}, target=text, command=text, repairs=(text,))
    result = Result(ResultKind.RUN, text, text, (odd,), notes=(text,))
    assert list(endings(result, tmp_path).values()) == ["Failure present"]
    assert len(loads((tmp_path / "result.json").read_text()).trials) == 1


def test_a_folder_that_cannot_be_written_is_named(search, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(MachineryError, match="--out"):
        write_reports(search, tmp_path / "file")


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [("changed always", 0), ("always never", 1), ("changed inconclusive", 3), ("", 3)],
)
def test_exit_status_of_a_search(search, outcomes, status):
    result = replace(search, behaviours=tuple(Finding(word, Outcome(word)) for word in outcomes.split()))
    assert exit_status(result) == status
    assert exit_status(replace(result, failure="engine gone")) == 4


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [
        ("absent absent", 0),
        ("absent present", 1),
        ("error absent", 0),
        ("untestable", 125),
        ("error", 4),
        ("", 4),
    ],
)
def test_exit_status_of_a_run(trial, verdicts, status):
    trials = tuple(trial("2.1.0", verdicts={"leak": verdict}) for verdict in verdicts.split())
    assert exit_status(Result(ResultKind.RUN, "worker-leak", "", trials)) == status


@pytest.mark.parametrize(
    ("verdicts", "flaky", "status"),
    [
        ("present", "none", 0),
        ("absent absent", "none", 1),
        ("absent present", "none", 1),
        ("absent present", "all", 0),
        ("absent", "all", 0),
        ("untestable untestable", "all", 1),
        ("absent", "none", 4),
        ("error", "none", 4),
    ],
)
def test_exit_status_of_a_matrix(matrix, verdicts, flaky, status):
    assert exit_status(matrix({"2.1.0": verdicts}, Known(affects="all", flaky=flaky))) == status


@pytest.mark.parametrize(
    ("old", "new", "needs", "effect", "status"),
    [
        ("present " * 3, "absent " * 3, "all", "fixes", 0),
        ("absent " * 3, "present " * 3, "all", "breaks", 1),
        ("absent", "present", "all", "unsettled", 3),
        ("", "present", ">=2.3", "untestable", 3),
        ("error", "present", "all", "error", 4),
    ],
)
def test_a_comparison_has_an_effect_and_a_status(trial, tmp_path, old, new, needs, effect, status):
    sides = {"2.1.0": old, "2.23.0": new}
    trials = tuple(
        trial(ray, verdicts={"leak": word}) for ray, words in sides.items() for word in words.split()
    )
    rows = (Row("worker-leak", "leak", tuple(sides), known=Known(needs=needs)),)
    result = Result(ResultKind.COMPARE, "compare", "", trials, candidates=tuple(sides), rows=rows)
    write_reports(result, tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["effects"][0]["effect"] == effect
    assert exit_status(result) == status
