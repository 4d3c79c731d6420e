"""Which commit? First the points where the two releases leave master, then the stretch that is left."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from ray_bisect.cause.closer import Closer, Gap, NoAnswer
from ray_bisect.cause.history import History, Stop
from ray_bisect.cause.shelf import Shelf, pins
from ray_bisect.cause.wheel_store import WheelStore
from ray_bisect.model.environments import EnvironmentSpec, Wheel
from ray_bisect.model.findings import Commits
from ray_bisect.report.text import counted

_SHORT = 10


@dataclass(frozen=True)
class CommitSearch:
    history: Callable[[tuple[str, str]], History]
    store: WheelStore
    architecture: str

    def find(self, gap: Gap, closer: Closer, shelf: Shelf) -> Commits:
        old, new = gap.before, gap.after
        closer.say(f"Reading the commits from {old.ray} to {new.ray}.")
        way = self.history((old.ray, new.ray)).way(old.ray, new.ray)
        if len(way) < 2:
            return Commits("The two releases were made from the same commit.")
        specs = [old, *(self._spec(stop, gap, shelf) for stop in way[1:-1]), new]
        on_master = [place for place, stop in enumerate(way) if stop.branch is None]
        forks = sorted({*on_master[:1], *on_master[-1:]} - {0, len(way) - 1})
        closer.say(f"Searching {counted(len(way) - 1, 'commit')}.")
        try:
            gap = closer.look(Gap(old, new), [specs[place] for place in forks])
            gap = closer.look(gap, specs[specs.index(gap.before) + 1 : specs.index(gap.after)])
        except NoAnswer as why:
            return Commits(f"The commit is not known: {why}.")
        return _naming(way[specs.index(gap.before) + 1 : specs.index(gap.after) + 1], old.ray)

    def _spec(self, stop: Stop, gap: Gap, shelf: Shelf) -> EnvironmentSpec:
        """Every commit gets the newer release's dependencies, so that only Ray differs between them."""
        new = gap.after
        # Master always calls itself 3.0.0.dev0, which would tell a scene nothing about its age.
        like = Version(stop.branch or new.ray).public
        return replace(
            new,
            ray=f"{like}+g{stop.commit.id[:_SHORT]}",
            prefer=pins(shelf.holds(new)),
            wheel=Wheel(self.store.urls(stop, new.python, self.architecture), shelf.published(new)),
            label=stop.commit.id[:_SHORT],
        )


def _naming(stops: Sequence[Stop], old: str) -> Commits:
    suspects = tuple(stop.made_by for stop in stops)
    if len(stops) > 1:
        return Commits(
            f"It is one of {len(stops)} commits: the wheels between them could not be tested.", suspects
        )
    (stop,) = stops
    if stop.made_by != stop.commit:
        return Commits(f"{old} differs because of a commit that only its own branch has.", suspects)
    place = f"the branch of {stop.branch}" if stop.branch else "master"
    return Commits(f"The commit is on {place}.", suspects)
