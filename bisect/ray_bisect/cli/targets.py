"""From a command's arguments to what it acts out."""

import difflib
from typing import Any

import click

from ray_bisect.cli import COMMANDS
from ray_bisect.cli.options import together
from ray_bisect.home import Home
from ray_bisect.model.errors import UsageError
from ray_bisect.trial.suite import built_in_folders, find_regression
from ray_bisect.trial.target import Target

target_options = together(
    click.argument("target"),
    click.option("--full-scale", is_flag=True, help="Use the bug report's own numbers and nodes."),
)


def load_target(home: Home, *, target: str, full_scale: bool, **_: Any) -> Target:
    if regression := find_regression(target, home, full_scale=full_scale):
        return regression
    raise unknown_target(target)


def unknown_target(argument: str) -> UsageError:
    near = difflib.get_close_matches(argument.partition("::")[0], [*built_in_folders(), *COMMANDS], n=1)
    hint = f"Did you mean {near[0]}?" if near else "`bisect list` names the regressions."
    return UsageError(f"There is no regression, command or file called {argument!r}. {hint}")
