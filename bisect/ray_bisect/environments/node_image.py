"""The image that every node runs: an operating system and a few tools, built once for each engine."""

import contextlib
import functools
import hashlib
import os
import re
from typing import Any

import docker.errors

from ray_bisect.engine import LABEL, Engine
from ray_bisect.environments.bootstrap import can_bootstrap, write_root_archive
from ray_bisect.environments.errand import Errand
from ray_bisect.environments.layout import digest
from ray_bisect.environments.locks import lock, scratch_folder
from ray_bisect.home import Home, shipped_folder
from ray_bisect.model.errors import EngineError, MachineryError, UsageError
from ray_bisect.releases.settings import redact

REPOSITORY = "ray-bisect-node"
DEBIAN = "debian:bookworm-slim"
NO_PULL = "RAY_BISECT_NO_PULL"
PURPOSE = "node-image"

_RECIPE_FILES = ("Dockerfile", "configure-unpacked.sh", "packages.txt", "prepare.sh")
_BUILD_SECONDS = 900


@functools.cache
def recipe() -> str:
    files = [(shipped_folder("images") / name).read_bytes() for name in _RECIPE_FILES]
    return hashlib.sha256(b"\0".join(files)).hexdigest()[:12]


def default_tag() -> str:
    return f"{REPOSITORY}:{recipe()}"


def tag_on(base: dict[str, Any]) -> str:
    """The name of the node image on this base, which may be the node image itself."""
    tag = default_tag()
    return tag if tag in (base.get("RepoTags") or ()) else f"{tag}-{digest(base['Id'])}"


def inspect_image(engine: Engine, name: str) -> dict[str, Any] | None:
    with engine.doing(f"look for the image {name}"):
        try:
            return dict(engine.client.images.get(name).attrs)
        except docker.errors.NotFound:
            return None


def ensure_node_image(engine: Engine, home: Home, base_image: str | None, errand: Errand) -> str:
    """The image's name, which differs whenever its recipe or the user's base image does."""
    tag = default_tag() if base_image is None else tag_on(_users_base(engine, base_image, errand))
    if inspect_image(engine, tag):
        return tag
    path = home.cache_folder("locks") / f"image-{digest(engine.name, tag)}"
    with lock(path, errand, waiting="waiting for the node image"):
        if inspect_image(engine, tag):
            return tag
        if base_image is None:
            _build_default(engine, home, tag, errand)
        else:
            _build(engine, base_image, tag, errand)
    return tag


def _users_base(engine: Engine, name: str, errand: Errand) -> dict[str, Any]:
    if not re.fullmatch(r"[a-z0-9][\w./:@-]*", name, re.ASCII):
        raise UsageError(f"{name!r} is not the name of an image. Write one such as {DEBIAN}.")
    if found := inspect_image(engine, name):
        return found
    trouble = _pull(engine, name, errand)
    if found := inspect_image(engine, name):
        return found
    raise UsageError(f"The engine has no image {name} and cannot pull it ({trouble}). Check --base-image.")


def _pull(engine: Engine, name: str, errand: Errand) -> str | None:
    """Why the image could not be pulled, if so."""
    if os.environ.get(NO_PULL):
        return f"{NO_PULL} is set"
    errand.say(f"pulling {name}")

    def pull() -> str | None:
        with engine.doing(f"pull {name}"):
            try:
                events = list(engine.api.pull(name, stream=True, decode=True))
            except docker.errors.APIError as error:
                return str(error.explanation)
        return next((str(event["error"]) for event in events if "error" in event), None)

    return errand.call(f"pulling {name}", pull)


def _build_default(engine: Engine, home: Home, tag: str, errand: Errand) -> None:
    trouble = None if inspect_image(engine, DEBIAN) else _pull(engine, DEBIAN, errand)
    if trouble is None:
        try:
            _build(engine, DEBIAN, tag, errand)
            return
        except EngineError:
            raise
        except MachineryError:
            # Containers may have no way to Debian's packages although the host has.
            if not can_bootstrap():
                raise
    elif not can_bootstrap():
        raise MachineryError(
            f"Cannot pull {DEBIAN} ({trouble}), and this host has no apt to make a base image with. "
            "Load a Debian or Ubuntu image with `docker load` and name it with --base-image."
        )
    with scratch_folder(home, errand) as folder:
        archive = write_root_archive(folder, engine.architecture, errand)

        def load() -> str:
            with engine.doing("import the base image"), archive.open("rb") as file:
                answer = engine.api.import_image_from_data(file, changes=[f"LABEL {LABEL}={PURPOSE}"])
            if not (ids := re.findall(r"sha256:[0-9a-f]{64}", answer)):
                raise EngineError(f"The Docker engine could not import the base image: {answer.strip()}")
            return str(ids[-1])

        errand.say("importing the base image")
        base = errand.call("importing the base image", load)
    try:
        _build(engine, base, tag, errand, network="none")
    except BaseException:
        with contextlib.suppress(EngineError), engine.doing("remove an unfinished image"):
            engine.api.remove_image(base)
        raise


def _build(engine: Engine, base: str, tag: str, errand: Errand, network: str | None = None) -> None:
    def build() -> list[dict[str, Any]]:
        events = []
        with engine.doing("build the node image"):
            for event in engine.api.build(
                path=str(shipped_folder("images")),
                tag=tag,
                buildargs={"BASE": base},
                labels={LABEL: PURPOSE},
                network_mode=network,
                forcerm=True,
                rm=True,
                decode=True,
                timeout=_BUILD_SECONDS,
            ):
                errand.check()
                events.append(event)
        return events

    errand.say("building the node image")
    events = errand.call("building the node image", build)
    if not (failures := [event["error"] for event in events if "error" in event]):
        return
    output = redact("".join(event.get("stream", "") for event in events))
    if lack := re.search(r"The base image lacks:(.*)", output):
        raise UsageError(f"The image {base} lacks{lack[1]}. Give --base-image a Debian or Ubuntu image.")
    cause = next(iter(re.findall(r"^(?:E: |W: (?=Failed))(.*)", output, re.MULTILINE)), failures[0])
    raise MachineryError(
        f"Cannot build the node image on {base}: {cause}. It needs sh, and a way to its apt packages."
    )
