"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., Any])


def together(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def apply(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


environment_options = together(
    click.option("--python", metavar="X.Y", help="The nodes' Python. Default: one that fits the releases."),
    click.option("--base-image", metavar="IMAGE", help="Build the node image on this one."),
    click.option(
        "--no-repairs", is_flag=True, help="Leave an environment as it resolves, even if it does not work."
    ),
)
engine_options = together(
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(min=1),
        metavar="N",
        help="Trials at once. Default: from the engine's cores and memory.",
    ),
    click.option(
        "--docker-host",
        "docker_hosts",
        multiple=True,
        metavar="URL",
        help="An engine to use; repeat for several.",
    ),
)
output_options = together(
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="For the reports and logs. Default: a new folder under bisect-results/.",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print result.json in place of the text."),
)
no_control_option = click.option("--no-control", is_flag=True, help="Do not run controls.")
