"""The part of Azure Resource Manager's REST interface that Ray's node provider calls. No I/O."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from resource_group import Machine, QuotaExceeded, ResourceGroup

ORIGIN = "https://management.azure.com"
_ROUTE = re.compile(
    r"(?P<scope>/subscriptions/[^/]+(/resourcegroups/[^/]+)?)/providers/Microsoft\.\w+"
    r"/(?P<kind>\w+)(/(?P<name>[^/]+)(/(?P<action>\w+))?)?/?",
    re.IGNORECASE,
)
# Without it, the SDK waits 30 seconds between two looks at an operation.
_SOON = {"Retry-After": "1"}
_TOKEN = {"access_token": "stand-in", "token_type": "Bearer", "resource": ORIGIN, "expires_on": 4070908800}


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)


def error(status: int, code: str, message: str) -> Reply:
    return Reply(status, {"error": {"code": code, "message": message}})


def answer(group: ResourceGroup, method: str, path: str, body: Any = None) -> Reply:
    """`path` has no query: every API version gets the same answer."""
    if path == "/token":
        return Reply(200, _TOKEN)
    route = _ROUTE.fullmatch(path)
    if route is None:
        return _unknown(method, path)
    scope, kind, name = route["scope"], route["kind"], route["name"]
    if kind == "virtualMachines" and name:
        if name not in group.machines:
            return error(404, "ResourceNotFound", f"There is no virtual machine {name}.")
        reply = _on_machine(group, scope, group.machines[name], (method, route["action"]), body)
        return reply or _unknown(method, path)
    if (method, kind) == ("GET", "virtualMachines"):
        return Reply(200, {"value": [_describe(scope, machine) for machine in group.list_machines()]})
    if (method, kind) == ("GET", "networkInterfaces") and name:
        return _interface(group, name)
    if (method, kind) == ("PUT", "deployments"):
        return _deploy(group, scope, name, body)
    if (method, kind) == ("GET", "deployments"):
        # The SDK reads a deployment only once its operation has succeeded.
        return Reply(200, {"name": name, "properties": {"provisioningState": "Succeeded"}})
    if (method, kind) == ("GET", "operations"):
        return _operation(group, int(name))
    if (method, kind) == ("GET", "skus"):
        return Reply(200, {"value": []})
    if method == "DELETE" and kind in ("networkInterfaces", "disks"):
        return Reply(200)
    return _unknown(method, path)


def _unknown(method: str, path: str) -> Reply:
    return error(400, "NotInTheStandIn", f"The stand-in has no route for {method} {path}.")


def _on_machine(
    group: ResourceGroup, scope: str, machine: Machine, request: tuple[str, str | None], body: Any
) -> Reply | None:
    if request == ("GET", None):
        return Reply(200, _describe(scope, machine))
    if request == ("GET", "instanceView"):
        return Reply(200, {"statuses": [{"code": code} for code in machine.statuses]})
    if request == ("PATCH", None):
        group.set_tags(machine.name, body["tags"])
        return Reply(200, _describe(scope, machine))
    if request == ("POST", "start"):
        return Reply(202, headers=_pointing_to(scope, group.start(machine.name)))
    if request == ("POST", "deallocate"):
        group.deallocate(machine.name)
        return Reply(200)
    if request == ("DELETE", None):
        group.delete(machine.name)
        return Reply(200)
    return None


def _describe(scope: str, machine: Machine) -> dict[str, Any]:
    interface = f"{scope}/providers/Microsoft.Network/networkInterfaces/{machine.name}-nic"
    return {
        "name": machine.name,
        "location": "westus2",
        "tags": machine.tags,
        "properties": {
            "networkProfile": {"networkInterfaces": [{"id": interface}]},
            "storageProfile": {
                "osDisk": {"name": f"{machine.name}-disk", "createOption": "FromImage"},
                "dataDisks": [],
            },
        },
    }


def _interface(group: ResourceGroup, name: str) -> Reply:
    address = group.interfaces.get(name.rpartition("-")[0])
    if address is None:
        return error(404, "ResourceNotFound", f"There is no network interface {name}.")
    configuration = {"properties": {"privateIPAddress": address}}
    return Reply(200, {"name": name, "properties": {"ipConfigurations": [configuration]}})


def _deploy(group: ResourceGroup, scope: str, name: str, body: Any) -> Reply:
    given = {key: parameter["value"] for key, parameter in body["properties"]["parameters"].items()}
    if given["vmCount"] != 1:
        return error(400, "NotInTheStandIn", "The stand-in makes one machine in a deployment.")
    try:
        # Ray's template ends each name with the machine's index in the deployment.
        operation = group.deploy(given["vmName"] + "0", given["vmTags"], given["publicKey"])
    except QuotaExceeded:
        return error(400, "QuotaExceeded", "No container is left to play a machine.")
    accepted = {"name": name, "properties": {"provisioningState": "Accepted"}}
    return Reply(201, accepted, _pointing_to(scope, operation))


def _pointing_to(scope: str, operation: int) -> dict[str, str]:
    address = f"{ORIGIN}{scope}/providers/Microsoft.Compute/operations/{operation}"
    return {"Azure-AsyncOperation": address, **_SOON}


def _operation(group: ResourceGroup, number: int) -> Reply:
    code = group.outcome(number)
    if code is None:
        return Reply(200, {"status": "InProgress"}, _SOON)
    if code:
        return Reply(200, {"status": "Failed", "error": {"code": code, "message": "Provisioning failed."}})
    return Reply(200, {"status": "Succeeded"})
