"""`bisect new`"""

import re
import shlex
import shutil
from pathlib import Path
from string import Template

import click

from ray_bisect.model.errors import UsageError

_SCAFFOLD = Path(__file__).with_name("scaffold")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")


@click.command("new")
@click.argument("folder", metavar="NAME", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Start a regression of your own: a folder NAME with a working scene to edit.

    NAME may be a path, such as regressions/lost_actor.
    """
    if not _NAME.fullmatch(folder.name):
        raise UsageError(
            f"{folder.name!r} cannot name a regression. Use a letter, then letters, digits, - and _."
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists already, and was left as it is. Choose another name.")
    scene = folder / f"test_{folder.name.replace('-', '_')}.py"
    # Contents only: an installed package's files may be read-only.
    for source in _SCAFFOLD.rglob("*"):
        if source.is_file() and "__pycache__" not in source.relative_to(_SCAFFOLD).parts:
            copy = scene if source.name == "scene.py" else folder / source.relative_to(_SCAFFOLD)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    readme = folder / "README.md"
    readme.write_text(Template(readme.read_text("utf-8")).substitute(name=folder.name), "utf-8")
    click.echo(f"Made {folder}. Its scene is {scene}. To run it:\n  bisect run {shlex.quote(str(folder))}")
