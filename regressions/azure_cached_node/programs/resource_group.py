"""The stand-in's virtual machines, and a journal of what happens to them. No I/O, and no clock.

Azure's operations last for many rounds of the autoscaler, and Ray races with itself when they do not.
So time passes here with each listing of the machines, and a slow host sees the same order of events.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Protocol


class Hosts(Protocol):
    """The containers that play the machines, by address."""

    def switch_on(self, address: str, public_key: str, sshd: bool) -> None: ...

    def switch_off(self, address: str) -> None: ...


@dataclass(frozen=True)
class Fault:
    """What is wrong with a machine."""

    boots: bool = True
    sshd_on_first_boot: bool = True
    error: str = ""
    """The code with which its provisioning fails."""
    error_in_status: bool = False
    """Whether its instance view gives that code, as the optional third part of the provisioning state."""


@dataclass
class Machine:
    name: str
    address: str
    tags: dict[str, str]
    public_key: str = ""
    fault: Fault = field(default_factory=Fault)
    running: bool = False
    boots: int = 0

    @property
    def statuses(self) -> list[str]:
        provisioning = "failed" if self.fault.error else "succeeded"
        if self.fault.error_in_status:
            provisioning += f"/{self.fault.error}"
        return [
            f"ProvisioningState/{provisioning}",
            f"PowerState/{'running' if self.running else 'deallocated'}",
        ]


@dataclass
class Operation:
    machine: str
    ends_at: int
    error: str
    answered: bool = False


class QuotaExceeded(Exception):
    """Every container plays a machine already."""


class ResourceGroup:
    def __init__(
        self, head: Machine, addresses: list[str], hosts: Hosts, fault: Fault, listings_per_round: int
    ) -> None:
        """`fault` hits the first machine that is made, and no other."""
        self.machines = {head.name: head}
        self.interfaces = {head.name: head.address}
        self.journal: list[dict[str, Any]] = []
        self.listings = 0
        self._free = list(addresses)
        self._hosts = hosts
        self._faults = [fault]
        self._round = listings_per_round
        self._operations: list[Operation] = []
        self._due: dict[str, tuple[int, Callable[[], None]]] = {}

    def list_machines(self) -> list[Machine]:
        self.listings += 1
        for name, (listing, step) in list(self._due.items()):
            if listing <= self.listings:
                del self._due[name]
                step()
        return list(self.machines.values())

    def deploy(self, name: str, tags: dict[str, str], public_key: str) -> int:
        """Makes a machine, or updates the one of that name, and returns the operation's number."""
        if name not in self.machines:
            if not self._free:
                self._note("refused", name)
                raise QuotaExceeded(name)
            fault = self._faults.pop() if self._faults else Fault()
            self.machines[name] = Machine(name, self._free.pop(0), {}, public_key, fault)
            self.interfaces[name] = self.machines[name].address
            self._note("made", name)
        else:
            self._note("asked-again", name)
        machine = self.machines[name]
        machine.tags = dict(tags)
        if not machine.fault.boots:
            return self._begin(machine, rounds=0)
        self._boot(machine)
        return self._begin(machine, rounds=2)

    def start(self, name: str) -> int:
        """Starts a deallocated machine, and returns the operation's number."""
        machine = self.machines[name]
        self._note("asked-again", name)
        if not machine.fault.boots:
            return self._begin(machine, rounds=0)
        # One whole round sees it stopped, and another sees it running before the operation ends.
        self._due[name] = (self.listings + 2 * self._round, lambda: self._boot(machine))
        return self._begin(machine, rounds=3)

    def outcome(self, number: int) -> str | None:
        """None while the operation runs, and then its error code, which is empty for a success."""
        operation = self._operations[number]
        if self.listings < operation.ends_at:
            return None
        if not operation.answered:
            operation.answered = True
            self._note("failed" if operation.error else "succeeded", operation.machine, operation.error)
        return operation.error

    def set_tags(self, name: str, tags: dict[str, str]) -> None:
        machine = self.machines[name]
        status = tags.get("ray-node-status", "")
        if status != machine.tags.get("ray-node-status", ""):
            self._note("tagged", name, status)
        machine.tags = dict(tags)

    def deallocate(self, name: str) -> None:
        self._halt(self.machines[name])
        self._note("deallocated", name)

    def delete(self, name: str) -> None:
        machine = self.machines.pop(name)
        self._halt(machine)
        self._free.append(machine.address)
        self._note("deleted", name)

    def _boot(self, machine: Machine) -> None:
        if machine.running:
            return
        sshd = machine.boots > 0 or machine.fault.sshd_on_first_boot
        self._hosts.switch_on(machine.address, machine.public_key, sshd)
        machine.running = True
        machine.boots += 1
        self._note("booted" if sshd else "booted-without-sshd", machine.name)

    def _halt(self, machine: Machine) -> None:
        self._due.pop(machine.name, None)
        if machine.running:
            self._hosts.switch_off(machine.address)
            machine.running = False

    def _begin(self, machine: Machine, rounds: int) -> int:
        ends_at = self.listings + rounds * self._round
        self._operations.append(Operation(machine.name, ends_at, machine.fault.error))
        return len(self._operations) - 1

    def _note(self, kind: str, machine: str, detail: str = "") -> None:
        self.journal.append({"kind": kind, "machine": machine, "detail": detail, "listing": self.listings})
