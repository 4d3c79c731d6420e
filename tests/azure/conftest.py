"""The stand-in's logic is a node's program, so it is imported from its folder."""

import importlib
from pathlib import Path
from types import SimpleNamespace

import pytest

REGRESSION = Path(__file__).parents[2] / "regressions" / "azure_cached_node"
SCOPE = "/subscriptions/S/resourceGroups/G/providers"
MACHINES = f"{SCOPE}/Microsoft.Compute/virtualMachines"


@pytest.fixture(scope="session")
def modules():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(REGRESSION / "programs")
        patch.syspath_prepend(REGRESSION.parent)
        return SimpleNamespace(
            group=importlib.import_module("resource_group"),
            manager=importlib.import_module("resource_manager"),
            journal=importlib.import_module("azure_cached_node.journal"),
        )


class Hosts:
    def __init__(self):
        self.sshd = {}
        """Of each container that is on."""

    def switch_on(self, address, public_key, sshd):
        self.sshd[address] = sshd

    def switch_off(self, address):
        del self.sshd[address]


class Azure:
    """The stand-in without its sockets, driven by the requests that Ray's node provider sends."""

    def __init__(self, modules, listings_per_round=1, **fault):
        self._modules = modules
        self._round = listings_per_round
        self.hosts = Hosts()
        self.group = modules.group.ResourceGroup(
            modules.group.Machine("head", "10.0.0.1", {}, running=True),
            ["10.0.0.2", "10.0.0.3"],
            self.hosts,
            modules.group.Fault(**fault),
            listings_per_round,
        )

    def send(self, method, path, body=None):
        return self._modules.manager.answer(self.group, method, path, body)

    def on_machine(self, method, path, body=None):
        return self.send(method, f"{MACHINES}/{path}", body)

    def deploy(self, name):
        given = {"vmName": name, "vmCount": 1, "vmTags": {}, "publicKey": "key"}
        body = {"properties": {"parameters": {key: {"value": value} for key, value in given.items()}}}
        # The SDK's client for deployments spells `resourcegroups` in lower case.
        return self.send("PUT", f"{SCOPE.lower()}/Microsoft.Resources/deployments/{name}", body)

    def list(self, times=1):
        return [self.send("GET", MACHINES) for _ in range(times)][-1].body["value"]

    def statuses(self, name):
        return [status["code"] for status in self.on_machine("GET", f"{name}/instanceView").body["statuses"]]

    def tag(self, name, status):
        self.on_machine("PATCH", name, {"tags": {"ray-node-status": status}})

    def poll(self, begun):
        path = begun.headers["Azure-AsyncOperation"].removeprefix("https://management.azure.com")
        return self.send("GET", path).body

    def finish(self, begun):
        while (outcome := self.poll(begun))["status"] == "InProgress":
            self.list()
        return outcome

    @property
    def journal(self):
        events = tuple(self._modules.journal.Event(**event) for event in self.group.journal)
        return self._modules.journal.Journal(events, self.group.listings, self._round)


@pytest.fixture
def azure_with(modules):
    return lambda **settings: Azure(modules, **settings)
