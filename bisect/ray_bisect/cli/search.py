"""`bisect TARGET --good A --bad B`"""

import secrets
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from ray_bisect.cli.live import LiveProgress
from ray_bisect.cli.options import engine_options, environment_options, no_control_option, output_options
from ray_bisect.cli.outputs import carry_out, command_line, present, results_folder
from ray_bisect.cli.preview import print_preview
from ray_bisect.cli.targets import TargetCommand, hinted, load_target, target_options
from ray_bisect.home import Home
from ray_bisect.hunt.budget import DEFAULT_BUDGET, Budget
from ray_bisect.hunt.course import Recipe, check_ends, over_releases
from ray_bisect.hunt.search import Rules, Search
from ray_bisect.ledger import PastSearch
from ray_bisect.model.results import Result
from ray_bisect.releases import load_catalog
from ray_bisect.search import Settings
from ray_bisect.trial.runner import Runner
from ray_bisect.trial.series import Series


@click.command("search", cls=TargetCommand)
@click.option("--good", metavar="RELEASE", help="A release that you believe does not have the behaviour.")
@click.option("--bad", metavar="RELEASE", help="One that has it. Older than --good looks for a fix.")
@click.option("--no-widen", is_flag=True, help="Stay between the ends even when one of them is false.")
@click.option("--skip", multiple=True, metavar="RELEASES", help="Leave these out. They stay suspects.")
@click.option("--confidence", default=Settings.confidence, show_default=True, help="Stop when this sure.")
@click.option(
    "--min-rate",
    default=Settings.min_rate,
    show_default=True,
    help="When it never shows, stop once failure rates above this are ruled out.",
)
@click.option(
    "--budget",
    default=DEFAULT_BUDGET,
    show_default=True,
    help="Stop after so many new trials, or a time (20m).",
)
@click.option("--deterministic", is_flag=True, help="Your promise that one trial a release is enough.")
@click.option("--fresh", is_flag=True, help="Ignore the trials in the ledger.")
@click.option("--dry-run", is_flag=True, help="Show the candidates and the expected time, and run nothing.")
@no_control_option
@engine_options
@environment_options
@output_options
@target_options
def command(
    *,
    good: str | None,
    bad: str | None,
    no_widen: bool,
    skip: tuple[str, ...],
    confidence: float,
    min_rate: float,
    budget: str,
    deterministic: bool,
    fresh: bool,
    dry_run: bool,
    no_control: bool,
    jobs: int | None,
    docker_hosts: tuple[str, ...],
    python: str | None,
    base_image: str | None,
    no_repairs: bool,
    out: Path | None,
    as_json: bool,
    **target_arguments: Any,
) -> int:
    """Find the release that introduced or fixed each behaviour of TARGET.

    TARGET is a regression's name or folder, NAME::BEHAVIOUR, or a repro. Without --good and --bad, the whole
    history is searched.

    Exit status: 0 answered, 1 no change found, 2 bad usage, 3 inconclusive, 4 machinery failed,
    130 interrupted.
    """
    rules = Rules(
        Settings(confidence, min_rate, deterministic),
        Budget.parse(budget),
        not no_widen,
        fresh,
        not no_control,
    )
    home = Home.locate()
    target = load_target(home, **target_arguments)
    good, bad, python = (
        hinted(target, "good", good),
        hinted(target, "bad", bad),
        hinted(target, "python", python),
    )
    catalog = load_catalog(home)
    ends = {flag: catalog.resolve(name) for flag, name in (("good", good), ("bad", bad)) if name is not None}
    skipped = [release for text in skip for release in catalog.select(text)]
    check_ends(ends.get("good"), ends.get("bad"), skipped)

    with Runner(home, catalog, docker_hosts=docker_hosts, jobs=jobs) as runner, LiveProgress() as progress:
        for flag, name in (("good", good), ("bad", bad)):
            if name is not None:
                progress.say(f"--{flag} {name} is Ray {ends[flag].version} ({ends[flag].published}).")
        for warning in runner.ledger.warnings:
            progress.say(warning)
        recipe = Recipe(python, base_image, not no_repairs)
        course = over_releases(catalog, runner.sites.architecture, recipe, skip=skipped, **ends)
        target = target.between(course.name(course.good), course.name(course.bad))
        if dry_run:
            series = Series(target, runner)
            print_preview(Search(series, course, rules, progress), series, course, as_json=as_json)
            return 0
        folder = results_folder(out, target.name)
        entry = PastSearch(
            secrets.token_hex(8), datetime.now(UTC), target.name, command_line(), str(folder.absolute())
        )

        def remember(result: Result) -> None:
            runner.ledger.save_search(
                replace(
                    entry,
                    trials=len(result.trials),
                    seconds=result.seconds,
                    partial=result.partial,
                    behaviours=result.behaviours,
                )
            )

        result, status = carry_out(
            Search(Series(target, runner, folder), course, rules, progress), folder, remember
        )
    present(result, folder, as_json=as_json)
    return status
