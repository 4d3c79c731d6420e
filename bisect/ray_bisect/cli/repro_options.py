"""The options that describe a repro. Their names are also the keys of its [tool.ray-bisect] table."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import click

from ray_bisect.cli.options import together
from ray_bisect.home import Home
from ray_bisect.repro import Repro, load
from ray_bisect.repro.decoding import TEXT_LIMIT

_COUNT = click.IntRange(min=0)
_SECONDS = click.FloatRange(min=0, min_open=True)

_SURROUNDINGS: dict[str, dict[str, Any]] = {
    "workers": {"type": _COUNT, "metavar": "N", "help": "Worker nodes beside the head. [default: 0]"},
    "no-cluster": {"is_flag": True, "help": "Give the repro one node with no Ray running."},
    "cpus": {"type": _COUNT, "metavar": "N", "help": "Ray CPUs on each node. [default: 4]"},
    "head-cpus": {"type": _COUNT, "metavar": "N", "help": "Ray CPUs on the head. [default: --cpus]"},
    "resources": {"multiple": True, "metavar": "NAME=N", "help": "Custom resources of each node; or JSON."},
    "redis": {"is_flag": True, "help": "Keep the head's state in a Redis container."},
    "env": {"multiple": True, "metavar": "NAME=VALUE", "help": "A variable for everything on every node."},
    "start-arg": {"multiple": True, "metavar": "ARG", "help": "A further argument of `ray start`."},
    "with": {"multiple": True, "metavar": "PACKAGE", "help": "A package to install, such as 'pandas<2'."},
    "requirements": {"multiple": True, "metavar": "FILE", "help": "Install this file's packages."},
    "extras": {"multiple": True, "metavar": "NAMES", "help": "Ray's extras, beside default and serve."},
    "allow-network": {"is_flag": True, "help": "Let the nodes reach networks outside the cluster."},
}
_REPRO: dict[str, dict[str, Any]] = {
    "entry": {"metavar": "FILE", "help": "The file to run, when the repro is a folder."},
    "block": {"type": click.IntRange(min=1), "metavar": "N", "help": "The report's code block to run."},
    "bad-if-output": {"metavar": "REGEX", "help": "The bug is this in the repro's output."},
    "good-if-output": {"metavar": "REGEX", "help": "The bug is that the output lacks this."},
    "bad-if-log": {"metavar": "REGEX", "help": "The bug is this in any node's Ray logs."},
    "bad-if-slower-than": {"type": _SECONDS, "metavar": "SECONDS", "help": "The bug is a run this slow."},
    "timeout": {"type": _SECONDS, "metavar": "SECONDS", "help": "When a run is a hang. [default: 300]"},
    "hang-is": {"type": click.Choice(["bad", "untestable"]), "help": "What a hang means. [default: bad]"},
    "any-failure": {"is_flag": True, "help": "Count every failure as the bug, not only the bad end's."},
    "metric": {"metavar": "REGEX|time", "help": "Find where this number in the output shifts."},
    **_SURROUNDINGS,
}
_SHORT = {"requirements": ("-r",)}


def _parameter(name: str) -> str:
    return "repro_" + name.replace("-", "_")


def _options(names: Iterable[str]) -> list[Callable[[Any], Any]]:
    return [
        click.option(*_SHORT.get(name, ()), f"--{name}", _parameter(name), **_REPRO[name]) for name in names
    ]


repro_options = together(*_options(_REPRO))
surroundings_options = together(*_options(["entry", "block", *_SURROUNDINGS]))


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The repro's options that the user typed, by name. The rest may come from the repro's metadata."""
    values = {name: options.get(_parameter(name)) for name in _REPRO}
    return {name: value for name, value in values.items() if value not in (None, ()) and value is not False}


def load_repro(argument: str | None, command: Sequence[str], options: Mapping[str, Any], home: Home) -> Repro:
    """`argument` is a path, a test id or `-`. `command` is what followed `--`."""
    if argument != "-":
        return load(argument, command, given(options), home)
    stdin = sys.stdin.buffer
    if stdin.isatty():
        click.echo("Paste the repro, then press Ctrl-D.", err=True)
    return load(stdin.read(TEXT_LIMIT + 1), command, given(options), home)
