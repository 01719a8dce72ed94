"""Two managers as peers, on one fabric."""
import hashlib
import hmac
import json
import socket
import subprocess

import pytest

from control import refusal
from lab import free_port, run
from stock_tools import hosts_in, lids

SECRET = "correct horse battery staple"


class Pair:
    def __init__(self, lab, simulator=None):
        self.lab, self.ports, topology = lab, [free_port(), free_port()], lab.fabric("tree2 4")
        self.fabric, self.hosts = (simulator or lab.serve)(topology), hosts_in(topology)

    def config(self, index, secret=SECRET):
        file = self.lab.folder / f"secret{index}"
        file.touch(0o600)
        file.write_text(secret + "\n")
        peers = ", ".join(f"127.0.0.1:{port}" for port in self.ports)
        return f"replication: {{listen: 127.0.0.1:{self.ports[index]}, peers: [{peers}], secret_file: {file}}}\n"

    def start(self, index, secret=SECRET, on=None, more=""):
        return self.lab.weftd("--priority", 5 - index, on=on or self.fabric, host=f"node0000{index}",
                              config=self.config(index, secret) + more)


@pytest.fixture
def pair(lab):
    return Pair(lab)


def master(daemon):
    daemon.wait_for(lambda: (now := daemon.status()).get("state") == "master" and now["ready"] and not now["busy"])
    return daemon.status()


def in_sync(daemon):
    daemon.wait_for(lambda: daemon.cli("peers", check=False).returncode == 0, "a copy of the ledger")


def test_drains_held_links_and_absent_lids_survive_a_failover_and_the_return(pair):
    fabric, first = pair.fabric, pair.start(0)
    master(first)
    before, away, newcomer = lids(fabric), pair.hosts[5], pair.hosts[7]
    fabric.cli("sim", "unplug", "node00005")
    first.cli("drain", "leaf002:3")  # This comes with the whole copy, and the rest as changes.
    second = pair.start(1)
    in_sync(second)
    in_sync(first)
    assert "is no peer" not in first.cli("drain", "leaf001:3").stdout
    for _ in range(7):
        for action in ("unplug", "plug"):
            fabric.cli("sim", action, "leaf003:3")
            first.cli("sweep")
    known = master(first)
    assert known["held"]

    first.kill()
    taken = master(second)
    assert len(taken["drained"]) == 2 and (taken["drained"], taken["held"]) == (known["drained"], known["held"])
    # Both come back with no LID, and the lowest free one is the absent host's.
    fabric.cli("sim", "unplug", "node00007")
    for name in ("node00005", "node00007"):
        fabric.cli("sim", "reboot", name)
    for name, host in (("node00007", newcomer), ("node00005", away)):
        fabric.cli("sim", "plug", name)
        second.wait_for(lambda: lids(fabric).get(host.guid), f"a LID for {name}")
    assert lids(fabric) == before

    # The first outranks the second, and takes over at once. Its own ledger is out of date by now.
    second.cli("undrain", "leaf002:3")
    drained = second.status()["drained"]
    first.start()
    assert len(drained) == 1 and master(first)["drained"] == drained
    in_sync(second)
    assert SECRET not in first.log() + second.log()


def test_an_order_warns_of_a_standby_that_is_no_peer(pair):
    first = pair.lab.weftd("--priority", 5, on=pair.fabric, host="node00000")
    master(first)
    assert "no peer" not in first.cli("drain", "leaf002:3").stdout
    pair.lab.weftd(on=pair.fabric, host="node00001")
    first.wait_for(lambda: [other["state"] for other in first.status()["managers"]] == ["standby"])
    for words in (("drain", "leaf001:3"), ("port", "disable", "leaf003:1"), ("maintenance", "begin", "node00004"),
                  ("quarantine", "pin", "leaf000:3")):
        assert "node00001 mlx5_0 is no peer" in first.cli(*words).stdout
    assert "no peer" not in first.cli("undrain", "leaf001:3").stdout


def test_a_dry_run_compares_the_file_with_the_settings_in_force(pair):
    def changes(daemon):
        return [(each["key"], each["before"], each["after"]) for each in daemon.json("reload", "--dry-run")["changes"]]

    first = pair.start(0)
    master(first)
    second = pair.start(1)
    in_sync(second)
    more = "routing: {engine: updn}\npartitions: {default: {full: [ALL]}, blue: {pkey: 0x10, full: [node00002]}}\n"
    first.config_file.write_text(pair.config(0) + more)
    assert first.json("reload")["replicated"]
    assert ("routing.engine", "updn", "auto") in changes(second)
    assert ("partitions.blue", "(in force)", None) in changes(second)
    second.config_file.write_text(pair.config(1) + more)
    assert changes(second) == []


@pytest.mark.parametrize("restarts", [False, True])
def test_an_outdated_file_grants_nothing_when_its_manager_gives_up_its_peers(pair, restarts):
    def blue(hosts):
        return f"partitions: {{default: {{limited: [ALL]}}, blue: {{pkey: 0x10, full: ['node0000[{hosts}]']}}}}\n"

    def revoked_host_is_in():
        return json.loads(second.cli("--json", "path", "node00002", "node00004", check=False).stdout)["reachable"]

    first = pair.start(0, more=blue("2-4"))
    master(first)
    second = pair.start(1, more=blue("2-4")).wait_for_state("standby")
    in_sync(second)
    first.config_file.write_text(pair.config(0) + blue("2-3"))
    assert first.json("reload")["replicated"]
    first.stop()
    master(second)
    second.config_file.write_text(blue("2-4"))
    if restarts:
        second.stop()
        second.start()
        master(second)
    assert "--force" in refusal(second.cli("reload", check=False)) and not revoked_host_is_in()
    second.cli("export", "opensm", pair.lab.folder / "back")
    exported = (pair.lab.folder / "back/partitions.conf").read_text()
    assert pair.hosts[3].guid in exported and pair.hosts[4].guid not in exported
    second.cli("reload", "--force")
    assert revoked_host_is_in()


def test_a_standby_says_that_its_view_may_be_old(pair):
    first = pair.start(0)
    master(first)
    second = pair.start(1).wait_for_state("standby")
    for command in ("doctor", "inventory"):
        assert "a standby's view" in second.cli(command, check=False).stdout
        assert "a standby's view" not in first.cli(command, check=False).stdout


def events(daemon, kind):
    return json.loads(daemon.cli("events", "--kind", kind, "--json").stdout)["events"]


def test_each_manager_has_the_events_of_both_once_even_after_a_restart(pair):
    first = pair.start(0)
    master(first)
    first.cli("drain", "leaf002:3")
    second = pair.start(1).wait_for_state("standby")
    in_sync(second)
    second.wait_for(lambda: events(second, "command"), "the event that it missed")
    second.stop()
    first.cli("drain", "leaf001:3")
    second.start()
    in_sync(second)
    second.wait_for(lambda: len(events(second, "command")) > 1, "the event that it missed while it was down")
    first.wait_for(lambda: len(events(first, "standby")) > 1, "the standby's events")

    here, there = events(first, "command"), events(second, "command")
    assert [event["from_peer"] for event in here + there] == [False, False, True, True]
    for field in ("time", "what", "by", "manager", "manager_guid"):
        assert all(event[field] for event in here)
        assert [event[field] for event in here] == [event[field] for event in there]
    assert f"[by {here[0]['by']}] [on {socket.gethostname()}]" in second.cli("events").stdout


def test_a_peer_with_another_secret_gets_nothing_until_it_is_mended(pair):
    first = pair.start(0)
    master(first)
    first.cli("drain", "leaf002:3")
    second = pair.start(1, secret="some other long secret")
    second.wait_for(lambda: "another secret" in second.cli("peers", check=False).stdout, "the reason")
    assert second.wait_for_state("standby").status()["drained"] == []
    assert first.cli("peers", check=False).returncode == 1
    pair.config(1)
    second.cli("reload")
    in_sync(second)
    first.cli("handover")
    assert len(master(second)["drained"]) == 1


def test_the_master_of_another_fabric_gives_no_copy(pair):
    master(pair.start(0))
    other = pair.lab.serve(pair.lab.fabric("tree2 4 --seed 7"))
    other.cli("sim", "unplug", "node00001")  # Or it would become master there, and call nobody.
    stranger = pair.start(1, on=other)
    stranger.wait_for_log("a subnet that this port is not in")
    assert "copied" not in stranger.log()


def test_openssl_gets_in_with_the_documented_key_only(pair):
    first = pair.start(0)
    master(first)

    def handshake(*key):
        return run("openssl", "s_client", "-connect", f"127.0.0.1:{pair.ports[0]}", "-psk_identity", "weft-ledger",
                   *key, check=False).stdout

    idle = [socket.create_connection(("127.0.0.1", pair.ports[0])) for _ in range(50)]
    idle[-1].sendall(b"GET / HTTP/1.0\r\n\r\n")
    assert "Reused, TLSv1.3" in handshake("-psk", hmac.new(SECRET.encode(), b"weft-ledger", hashlib.sha256).hexdigest())
    assert "Cipher is (NONE)" in handshake("-psk", "00" * 32) and "Cipher is (NONE)" in handshake()
    for connection in idle:
        connection.close()


def test_a_server_with_a_certificate_in_place_of_the_secret_is_not_a_peer(pair):
    pem = pair.lab.folder / "server.pem"
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=peer", "-keyout", pem, "-out", pem)
    server = pair.lab.program("openssl", "s_server", "-accept", f"127.0.0.1:{pair.ports[0]}", "-cert", pem,
                              stdin=subprocess.PIPE)
    server.wait_for_log("ACCEPT")
    pair.fabric.cli("sim", "unplug", "node00001")
    pair.start(1).wait_for_log("is not a weftd")
    assert "follow" not in server.log()
