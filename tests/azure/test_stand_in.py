import pytest


def test_a_deployment_makes_a_machine_that_can_be_reached(azure_with):
    azure = azure_with()
    assert azure.finish(azure.deploy("a")) == {"status": "Succeeded"}
    _, machine = azure.list()
    interface = azure.send("GET", machine["properties"]["networkProfile"]["networkInterfaces"][0]["id"])
    address = interface.body["properties"]["ipConfigurations"][0]["properties"]["privateIPAddress"]
    assert machine["name"] == "a0"
    assert azure.hosts.sshd == {address: True}
    assert azure.statuses("a0") == ["ProvisioningState/succeeded", "PowerState/running"]


def test_sshd_is_missing_on_the_first_boot_of_the_first_machine_only(azure_with):
    azure = azure_with(sshd_on_first_boot=False)
    azure.deploy("a")
    azure.deploy("b")
    assert azure.hosts.sshd == {"10.0.0.2": False, "10.0.0.3": True}
    azure.on_machine("POST", "a0/deallocate")
    assert azure.hosts.sshd == {"10.0.0.3": True}
    azure.finish(azure.on_machine("POST", "a0/start"))
    assert azure.hosts.sshd == {"10.0.0.2": True, "10.0.0.3": True}


def test_a_dead_machine_fails_however_it_is_asked_for(azure_with):
    azure = azure_with(boots=False, error="AllocationFailed")
    for begun in (azure.deploy("a"), azure.on_machine("POST", "a0/start"), azure.deploy("a")):
        assert azure.poll(begun)["error"]["code"] == "AllocationFailed"
    assert azure.statuses("a0") == ["ProvisioningState/failed", "PowerState/deallocated"]
    assert azure.hosts.sshd == {}
    assert azure.finish(azure.deploy("b")) == {"status": "Succeeded"}


@pytest.mark.parametrize(("in_status", "code"), [(True, "failed/Late"), (False, "failed")])
def test_the_error_code_is_the_optional_third_part_of_a_status(azure_with, in_status, code):
    azure = azure_with(error="Late", error_in_status=in_status)
    azure.deploy("a")
    assert azure.statuses("a0") == [f"ProvisioningState/{code}", "PowerState/running"]


@pytest.mark.parametrize("listings_per_round", [1, 3])
def test_a_start_is_seen_stopped_and_then_running_before_it_ends(azure_with, listings_per_round):
    azure = azure_with(listings_per_round=listings_per_round)
    azure.finish(azure.deploy("a"))
    azure.on_machine("POST", "a0/deallocate")
    begun = azure.on_machine("POST", "a0/start")
    seen = []
    while azure.poll(begun)["status"] == "InProgress":
        azure.list()
        seen.append(azure.statuses("a0")[1])
    assert seen.count("PowerState/deallocated") >= listings_per_round
    assert seen.count("PowerState/running") > listings_per_round


def test_deallocating_calls_off_a_start(azure_with):
    azure = azure_with()
    azure.deploy("a")
    azure.on_machine("POST", "a0/deallocate")
    azure.on_machine("POST", "a0/start")
    azure.on_machine("POST", "a0/deallocate")
    azure.list(times=5)
    assert azure.hosts.sshd == {}


def test_a_deleted_machine_frees_its_container_and_takes_its_fault_along(azure_with):
    azure = azure_with(sshd_on_first_boot=False)
    azure.deploy("a")
    azure.deploy("b")
    assert azure.deploy("c").body["error"]["code"] == "QuotaExceeded"
    azure.on_machine("DELETE", "a0")
    assert azure.on_machine("GET", "a0/instanceView").status == 404
    azure.deploy("a")
    assert azure.hosts.sshd == {"10.0.0.2": True, "10.0.0.3": True}


@pytest.mark.parametrize("path", ["/", "/subscriptions/S/providers/Microsoft.Compute/images"])
def test_an_unknown_route_is_refused_by_name(azure_with, path):
    reply = azure_with().send("GET", path)
    assert reply.status == 400
    assert f"GET {path}" in reply.body["error"]["message"]
