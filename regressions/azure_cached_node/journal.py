"""What the launcher has done to its machines, read from the stand-in's journal. No I/O."""

from dataclasses import dataclass

_GIVING_UP = ("deallocated", "deleted")
_SETTING_UP = ("waiting-for-ssh", "syncing-files", "setting-up", "up-to-date")


@dataclass(frozen=True)
class Event:
    kind: str
    machine: str
    detail: str = ""
    listing: int = 0
    """How often the launcher had listed its machines by then."""

    def __str__(self):
        return f"{self.machine}: {self.kind.replace('-', ' ')} {self.detail}".strip()


@dataclass(frozen=True)
class Journal:
    events: tuple[Event, ...] = ()
    listings: int = 0
    listings_per_round: int = 1

    @property
    def first(self):
        """The name of the machine that the fault hit."""
        return self.events[0].machine if self.events else None

    @property
    def made_another(self):
        return any(event.machine != self.first for event in self.events)

    @property
    def began_set_up(self):
        return any(map(_is_set_up, self.events))

    @property
    def quiet_rounds(self):
        """Whole rounds of the autoscaler since the last event."""
        return (self.listings - self.events[-1].listing) // self.listings_per_round if self.events else 0

    @property
    def failed_returns(self):
        """How often the launcher has asked for the first machine again, and been told that it failed."""
        returns = self._from("asked-again")
        return sum(event.kind == "failed" and event.machine == self.first for event in returns)

    @property
    def left_idle_after_return(self):
        """The launcher gave the first machine up and got it back working, but has not begun to set it up."""
        since = self._from(*_GIVING_UP)
        kinds = [event.kind for event in since if event.machine == self.first]
        is_back = "booted" in kinds and "succeeded" in kinds[kinds.index("booted") :]
        return is_back and not any(map(_is_set_up, since))

    @property
    def made_another_too_soon(self):
        """A second machine came while the launcher still counted on the first: the fault did not matter."""
        before = self.events[: len(self.events) - len(self._from(*_GIVING_UP))]
        return any(event.machine != self.first for event in before)

    @property
    def failed_on_working_machine(self):
        """A set-up failed though sshd ran, which is the doing of a slow host and not of the fault."""
        boots = {}
        for event in self.events:
            if event.kind.startswith("booted") or event.kind in _GIVING_UP:
                boots[event.machine] = event.kind
            elif event.detail == "update-failed" and boots.get(event.machine) == "booted":
                return True
        return False

    def _from(self, *kinds):
        """The events from the first one of these kinds on the first machine."""
        for index, event in enumerate(self.events):
            if event.kind in kinds and event.machine == self.first:
                return self.events[index:]
        return ()


def _is_set_up(event):
    return event.kind == "tagged" and event.detail in _SETTING_UP
