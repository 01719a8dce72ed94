"""The requests of UFM's clients, each in its own spelling, and what each demands of the replies."""
import base64
import json
import re

import pytest

from lab import free_port
from nvme_host import NvmeHost
from remote import M_KEY, Remote, token

RATES = (2.5, 5, 10, 14, 20, 25, 30, 40, 56, 60, 80, 100, 112, 120, 168, 200, 300)
PASSWORD = {"Authorization": "Basic " + base64.b64encode(f"portal:{token('portal')}".encode()).decode()}
ROUTES = [("GET", "/app/ufm_version"), ("GET", "/app/smconf"), ("GET", "/resources/ports"),
          ("GET", "/resources/pkeys"), ("GET", "/resources/pkeys/0x1"), ("POST", "/resources/pkeys"),
          ("PUT", "/resources/pkeys"), ("POST", "/resources/pkeys/add"), ("PUT", "/resources/pkeys/qos_conf"),
          ("POST", "/actions/remove_guids_from_pkey"), ("DELETE", "/resources/pkeys/0x1"),
          ("DELETE", "/resources/pkeys/0x1/guids/0002c90300a00051")]


@pytest.fixture(scope="module")
def daemon(module_lab):
    config = ("manager: {sm_key: 0x1234abcd}\npartitions:\n  default: {limited: [ALL]}\n"
              "  fast: {pkey: 0x50, full: [storage1], ipoib: {rate_gbps: 400}}")
    return module_lab.start(Remote, config=config).wait_until_up()


def client(daemon, prefix="/ufmRest", headers=PASSWORD, **options):
    def ask(method, path, body=None, status=200):
        got, text = daemon.request(method, prefix + path, body=body, headers=headers, **options)
        assert got == status, text
        return json.loads(text)
    return ask


def guids(daemon, server):
    return [node["port_guids"][0][2:] for node in daemon.json("nodes", server)["nodes"]]


def members(partition):
    return {each["guid"]: (each["membership"], each["index0"]) for each in partition["guids"]}


def talk(daemon, one, other):
    return daemon.cli("path", one, other, check=False).returncode == 0


def test_ib_kubernetes(daemon):
    ask, invented = client(daemon), "0200000000000001"
    assert isinstance(ask("GET", "/app/ufm_version")["ufm_release_version"], str)
    ask("POST", "/resources/pkeys",
        {"pkey": "0x00AB", "index0": True, "ip_over_ib": True, "membership": "full", "guids": [invented]})
    listing = ask("GET", "/resources/pkeys/?guids_data=true")
    assert all(key.startswith("0x") for key in listing) and members(listing["0xab"]) == {invented: ("full", True)}
    for _ in range(2):
        ask("POST", "/actions/remove_guids_from_pkey", {"pkey": "0x00AB", "guids": [invented]})
    assert "0xab" not in ask("GET", "/resources/pkeys/?guids_data=true")


def test_a_dry_run_is_refused_rather_than_carried_out(daemon):
    ask = client(daemon)
    ask("POST", "/resources/pkeys?dry_run=true", {"pkey": "0x34", "guids": guids(daemon, "gpu06")}, status=400)
    assert "0x34" not in ask("GET", "/resources/pkeys")


def test_networking_mlnx_baremetal(daemon):
    ask, (one, two, three) = client(daemon), (guids(daemon, f"gpu0{n}") for n in (1, 2, 3))
    ask("POST", "/resources/pkeys/",
        {"pkey": "0x31a", "guids": one + two, "index0": True, "ip_over_ib": True, "membership": "full"})
    ask("POST", "/resources/pkeys/", {"pkey": "0x31b", "guids": one, "index0": False, "membership": "limited"})
    assert talk(daemon, "gpu01", "gpu02") and not talk(daemon, "gpu01", "gpu03")
    assert members(ask("GET", "/resources/pkeys/0x31b/?guids_data=True")) == dict.fromkeys(one, ("limited", False))
    ask("PUT", "/resources/pkeys/", {"pkey": "0x31a", "guids": one + three, "index0": True, "membership": "full"})
    assert talk(daemon, "gpu01", "gpu03") and not talk(daemon, "gpu01", "gpu02")
    ask("DELETE", f"/resources/pkeys/0x31a/guids/{','.join(three)}/")
    assert set(members(ask("GET", "/resources/pkeys/794?guids_data=True"))) == set(one)
    for key in ("0x31a", "0x31b"):
        ask("DELETE", f"/resources/pkeys/{key}/")
    assert daemon.request("GET", "/ufmRest/resources/pkeys/0x31a", headers=PASSWORD) == (200, "{}")


@pytest.mark.parametrize("login", ["token", "certificate"])
def test_infra_controller_and_ufmclient(daemon, login):
    ask = (client(daemon, "/ufmRestV3", {"Authorization": f"Basic {token('portal')}"}) if login == "token"
           else client(daemon, headers={"Authorization": ""}, certificate=daemon.holder))
    settings = ask("GET", "/app/smconf")
    assert int(settings["m_key"], 16) not in (0, int(M_KEY, 16)) and int(settings["sm_key"], 16) not in (1, 0x1234abcd)
    assert (int(settings["sa_key"], 16), settings["m_key_per_port"]) == (1, False)
    assert settings["subnet_prefix"] == "0xfe80000000000000"
    ports = ask("GET", "/resources/ports?sys_type=Computer")
    for port in ports:
        assert re.fullmatch("[0-9a-f]{16}", port["guid"]) and port["lid"] > 0 and port["logical_state"] == "Active"
        assert all(isinstance(port[name], str) for name in ("name", "systemID", "dname", "physical_state"))
    own = [port["guid"] for port in ports if port["system_name"] == "gpu05"]
    assert own == guids(daemon, "gpu05")

    qos = {"mtu_limit": 4, "service_level": 0, "rate_limit": 100}
    ask("PUT", "/resources/pkeys/qos_conf", {"pkey": "0x77", **qos}, status=404)
    ask("POST", "/resources/pkeys", {"pkey": "0x77", "ip_over_ib": False, "index0": True, "guids": own})
    assert ask("GET", "/resources/pkeys/0x77?qos_conf=true") == {
        "partition": "api_pkey_0x77", "ip_over_ib": False,
        "qos_conf": {"mtu_limit": 2, "service_level": 0, "rate_limit": 2.5}}
    ask("PUT", "/resources/pkeys/qos_conf", {"pkey": "0x77", **qos})
    listing = ask("GET", "/resources/pkeys?qos_conf=true")
    assert listing["0x77"]["qos_conf"] == qos
    assert all(each["qos_conf"]["rate_limit"] in RATES for each in listing.values())
    default = ask("GET", "/resources/pkeys/0x7fff?guids_data=true&qos_conf=true")
    assert (default["partition"], default["membership"]) == ("management", "limited")
    ask("POST", "/actions/remove_guids_from_pkey", {"pkey": "0x77", "guids": own})
    assert ask("GET", "/resources/pkeys/0x77") == {}


def test_bad_input_changes_nothing(daemon):
    ask, (one, two) = client(daemon), guids(daemon, "gpu09")
    ask("POST", "/resources/pkeys/add", {"pkey": "0x90"})
    ask("POST", "/resources/pkeys", {"pkey": "0x90", "guids": [one], "memberships": ["full"]})
    before = daemon.revision()
    for body in ("", "[]", "{", "[" * 100000, {"guids": [two]}, {"pkey": "0x0", "guids": [two]},
                 {"pkey": "0x10000", "guids": [two]}, {"pkey": "0x91", "guids": [two, "zz"]},
                 {"pkey": "0x91", "guids": two}, {"pkey": "0x91", "guids": [two], "membership": "both"},
                 {"pkey": "0x91", "guids": [two], "memberships": []}, {"pkey": "0x91", "guids": [two], "index0": "x"}):
        ask("POST", "/resources/pkeys", body, status=400)
    for key, guid in (("0x91", one), ("0x7fff", two), ("0x50", two)):
        ask("POST", "/resources/pkeys", {"pkey": key, "guids": [two, guid]}, status=409)
    ask("DELETE", "/resources/pkeys/0x7fff", status=409)
    ask("PUT", "/resources/pkeys/qos_conf", {"pkey": "0x90", "mtu_limit": 2, "service_level": 0, "rate_limit": 400},
        status=400)
    ask("POST", "/cloudx/Network", {}, status=404)
    assert daemon.revision() == before


@pytest.mark.parametrize("prefix", ["/ufmRest", "/ufmRestV3"])
def test_every_route_needs_a_credential_and_the_permission(daemon, prefix):
    other_user = "Basic " + base64.b64encode(f"read:{token('portal')}".encode()).decode()
    for method, path in ROUTES:
        for headers in ({}, {"Authorization": "Basic wrong"}, {"Authorization": other_user}):
            assert daemon.request(method, prefix + path, headers=headers)[0] == 401
        for name in ("operate", "storage", *(["read"] if method != "GET" else [])):
            assert daemon.request(method, prefix + path, name)[0] == 403


def test_no_order_takes_storage_from_a_connected_host_without_naming_it(lab):
    port = free_port()
    daemon = lab.start(Remote, config="partitions: {default: {limited: [ALL]}}\nnvme: " + json.dumps({
        "listen": [{"transport": "tcp", "address": "127.0.0.1", "port": port}], "zoning": True,
        "hosts": [{"nqn": "host", "server": "gpu01"}],
        "subsystems": [{"nqn": "flash", "ports": [{"transport": "tcp", "address": "192.0.2.1"}]}]})).wait_until_up()
    ask = client(daemon)
    ask("POST", "/resources/pkeys", {"pkey": "0x31a", "guids": guids(daemon, "gpu01")})
    daemon.cli("nvme", "zone", "create", "z", "--tenant", "api_pkey_0x31a", "--subsystem", "flash")
    host = NvmeHost(port, "host", keep_alive=300)
    assert "take storage" in ask("DELETE", "/resources/pkeys/0x31a", status=409)["error"]
    assert len(host.paths()) == 1

    # Without its ledger the manager has no tenants, and only the zone remembers the members.
    daemon.stop()
    for file in daemon.state_dir.glob("ledger.*"):
        file.unlink()
    daemon.start()
    daemon.wait_until_up()
    daemon.wait_for(lambda: not daemon.json("nvme", "status", check=False)["withheld"], "a log")
    host = NvmeHost(port, "host", keep_alive=300)
    daemon.cli("tenant", "create", "unrelated")
    ask("POST", "/resources/pkeys/add", {"pkey": "0x31a"}, status=409)
    ask("POST", "/resources/pkeys", {"pkey": "0x31a", "guids": guids(daemon, "gpu02")}, status=409)
    ask("POST", "/resources/pkeys", {"pkey": "0x31a", "guids": guids(daemon, "gpu01")})
    assert len(host.paths()) == 1
    ask("DELETE", "/resources/pkeys/0x31a?force=true")
    daemon.wait_for(lambda: not host.paths(), "an empty log")
