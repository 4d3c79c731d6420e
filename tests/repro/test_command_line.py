"""What the command line says about a repro before it needs an engine or the list of releases."""

import click
import pytest

from ray_bisect.cli import repro_options, search
from ray_bisect.cli.targets import hinted, load_target
from ray_bisect.home import Home
from ray_bisect.model.errors import UsageError
from ray_bisect.repro.settings import Settings


@pytest.fixture
def target(write, tmp_path):
    write({"a.py": "import ray", "r.md": "Ray 2.3.1\n```python\nimport ray\n```", "more.txt": "six"})

    def target(*words):
        with search.command.make_context("search", list(words)) as context:
            return load_target(Home(tmp_path / "cache", tmp_path / "data"), **context.params)

    return target


def test_every_setting_has_its_option():
    typed = {
        name for option in search.command.params if isinstance(option, click.Option) for name in option.opts
    }
    assert {f"--{name}" for name in Settings.__struct_encode_fields__} <= typed
    assert repro_options.given({"repro_workers": 0, "repro_redis": False, "repro_env": ()}) == {"workers": 0}


def test_the_command_that_repeats_a_trial_gives_the_same_repro(target):
    options = ["--head-cpus", "0", "--timeout", "0.1234567", "-r", "more.txt", "--start-arg=--x=1", "--redis"]
    first = target("a.py", *options, "--", "--good", "x")
    assert first.plan.command == ("python", "a.py", "--good", "x")
    assert target(*first.arguments, "--", *first.trailing).options == first.options


def test_the_first_word_of_a_command_is_not_taken_for_a_target(target):
    assert target("--", "a.py", "x").plan.command == ("bash", "-c", "a.py x")


def test_the_reports_version_is_the_bad_end_unless_one_is_given(target, capsys):
    report = target("r.md")
    assert (hinted(report, "bad", "2.9"), hinted(report, "bad", None)) == ("2.9", "2.3.1")
    assert "--bad is 2.3.1, from the report" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "Name a regression or a repro"),
        (["none.py"], "no regression, command or file"),
        (["a.py", "--full-scale"], "is for regressions"),
        (["worker-leak", "--workers", "1"], "--workers is for repros"),
    ],
)
def test_misplaced_words(target, words, complaint):
    with pytest.raises(UsageError, match=complaint):
        target(*words)
