"""`bisect image`"""

import click

from ray_bisect.cli.options import environment_options
from ray_bisect.engine import Engine
from ray_bisect.environments import EnvironmentStore
from ray_bisect.environments.errand import Errand
from ray_bisect.environments.export import checked_tag, export_image
from ray_bisect.home import Home
from ray_bisect.model.environments import EnvironmentSpec
from ray_bisect.releases import choose_pythons, load_catalog


@click.command("image")
@click.argument("ray", metavar="RELEASE")
@click.option("-t", "--tag", metavar="NAME", help="The image's name. Default: ray-bisect:VERSION.")
@click.option("--with", "packages", multiple=True, metavar="PACKAGE", help="A further package; repeatable.")
@click.option("--extras", default="", metavar="LIST", help="Ray's extras beyond default and serve.")
@environment_options
def command(
    *,
    ray: str,
    tag: str | None,
    packages: tuple[str, ...],
    extras: str,
    python: str | None,
    base_image: str | None,
    no_repairs: bool,
) -> None:
    """Save a release's environment as an image that plain `docker run` can use, and print its name."""
    home, engine = Home.locate(), Engine()
    catalog = load_catalog(home)
    release = catalog.resolve(ray)
    tag = checked_tag(f"ray-bisect:{release.version}" if tag is None else tag)
    spec = EnvironmentSpec(
        ray=release.version,
        python=choose_pythons([release], engine.architecture, override=python)[release.version],
        extras=(*EnvironmentSpec.extras, *extras.replace(",", " ").split()),
        packages=packages,
        repairs=not no_repairs,
        base_image=base_image,
    )

    def say(step: str) -> None:
        click.echo(f"Ray {spec.ray}, Python {spec.python}: {step}", err=True)

    with EnvironmentStore(engine, home, catalog).use(spec, on_progress=say) as environment:
        for repair in environment.contents.repairs:
            say(f"repaired with {repair}")
        export_image(engine, environment, tag, Errand(on_progress=say))
    say(f"try `docker run --rm -it --shm-size=2g {tag}`")
    click.echo(tag)
