"""No host loses a disk by accident: restarts, peers, zones by command, and names that can be trusted.

test_nvme_stas.py tells the same story with a real host, slowly.
"""
import base64
import hashlib
import hmac
import json
import os
import socket
import subprocess
import zlib

import pytest
from control import DEMO, NOBODY, as_root
from lab import ROOT, WEFTD, free_port, run
from nvme_host import DISCOVERY_NQN, NvmeHost
from test_replication import SECRET, Pair, in_sync, master

PATH = ("-t", "tcp", "-a", "192.0.2.1")


def at(port, **more):
    return {"transport": "tcp", "address": "127.0.0.1", "port": port, **more}


def subsystems(*names):
    return [{"nqn": name, "ports": [{"transport": "tcp", "address": "192.0.2.1"}]} for name in names]


def controller(lab, *arguments, more="", on=None, host=None, **section):
    port = free_port()
    daemon = lab.weftd(*(arguments or ["--no-sm"]), on=on, host=host,
                       config=f"nvme: {json.dumps({'listen': [at(port)], **section})}\n{more}")
    daemon.port = port
    daemon.wait_for(daemon.status)
    return daemon


def restart(daemon):
    daemon.start()
    daemon.wait_for(daemon.status)


def log_of(daemon, nqn="host"):
    return [path.split()[0] for path in NvmeHost(daemon.port, nqn).paths()]


def await_alarms(daemon, *kinds):
    daemon.wait_for(lambda: sorted(alarm["kind"] for alarm in daemon.status()["alarms"]) == sorted(kinds), str(kinds))


def await_log(daemon, *names):
    daemon.wait_for(lambda: not daemon.json("nvme", "status", check=False)["withheld"], "a log")
    daemon.wait_for(lambda: log_of(daemon) == list(names), f"the log {names}")


def private_file(path, text):
    path.touch(0o600)
    path.write_text(text)
    return str(path)


def test_a_restart_with_the_source_down_serves_its_last_log_under_an_alarm(lab):
    source = controller(lab, subsystems=subsystems("pulled"))
    daemon = controller(lab, pull=[at(source.port)])
    await_log(daemon, "pulled")
    daemon.cli("nvme", "status")
    source.kill()
    daemon.kill()
    restart(daemon)
    assert log_of(daemon) == ["pulled"]
    await_alarms(daemon, "nvme_pull")
    assert daemon.cli("nvme", "status", check=False).returncode == 1


def test_a_damaged_store_gives_no_log_until_an_operator_acts(lab):
    daemon = controller(lab, subsystems=subsystems("filed"))
    daemon.cli("nvme", "add", "added", *PATH)
    daemon.kill()
    (daemon.state_dir / "nvme.db").write_text("x" * 5000)
    restart(daemon)
    host = NvmeHost(daemon.port, "host", keep_alive=300)
    host.register("name")
    with pytest.raises(RuntimeError, match="0x6"):
        host.paths()
    await_alarms(daemon, "nvme_store", "nvme_withheld")
    daemon.cli("nvme", "add", "added", *PATH)
    assert "2 paths" in daemon.cli("nvme", "resume").stdout
    host.await_event()
    assert log_of(daemon) == ["added", "filed"]
    await_alarms(daemon)


def test_a_tenant_that_was_deleted_while_discovery_was_off_loses_its_storage(lab):
    keys = "keys: {m_key: 0x77}"
    daemon = controller(lab, "--sim", DEMO, more=keys, subsystems=subsystems("blue"), zoning="on",
                        hosts=[{"nqn": "host", "server": "gpu01"}]).wait_until_up()
    daemon.cli("tenant", "create", "blue", "--pkey", "0x100")
    for words in ("tenant add blue gpu01", "nvme zone create z --tenant blue --subsystem blue"):
        daemon.cli(*words.split())
    await_log(daemon, "blue")
    with_discovery = daemon.config_file.read_text()
    for config in (keys, with_discovery):
        daemon.stop()
        daemon.config_file.write_text(config)
        daemon.start()
        if config == keys:
            daemon.wait_until_up().cli("tenant", "delete", "blue", "--force")
            daemon.cli("tenant", "create", "red", "--pkey", "0x100")
    await_log(daemon.wait_until_up())


def test_daemons_with_no_manager_are_peers(lab):
    ports, secret = [free_port(), free_port()], private_file(lab.folder / "secret", SECRET)
    first, second = (controller(lab, more=f"replication: {{listen: '127.0.0.1:{port}', secret_file: {secret}, "
                                f"peers: ['127.0.0.1:{ports[0]}', '127.0.0.1:{ports[1]}']}}") for port in ports)
    in_sync(first)
    first.cli("nvme", "add", "a", *PATH)
    first.cli("nvme", "add", "b", *PATH)
    second.wait_for(lambda: len(second.json("nvme", "subsystems")["subsystems"]) == 2)
    second.cli("nvme", "zone", "create", "z", "--host", "host", "--subsystem", "a", "--force")
    NvmeHost(first.port, "host").register("gpu01")
    await_log(first, "a")
    second.wait_for(lambda: second.cli("nvme", "explain", "gpu01", check=False).returncode == 0)
    assert sorted(peer["state"] for peer in first.json("peers", check=False)["storage"])[1] == "self"
    first.kill()
    assert (log_of(second), log_of(second, "stranger")) == (["a"], [])
    outcome = second.json("nvme", "zone", "add", "z", "--subsystem", "b")
    assert outcome["replicated"] is False and "No peer has stored it" in outcome["message"]
    restart(first)
    await_log(first, "a", "b")


def test_a_failover_of_managers_changes_nothing_for_a_host(lab):
    pair = Pair(lab)
    first, second = (controller(lab, "--priority", 5 - index, on=pair.fabric, host=f"node0000{index}",
                                more=pair.config(index)) for index in (0, 1))
    master(first)
    in_sync(first)
    first.wait_for(lambda: first.json("nvme", "add", "a", *PATH)["replicated"], "an order that the peer has stored")
    await_log(second, "a")
    host = NvmeHost(second.port, "host", keep_alive=300)
    first.wait_for(lambda: [other["state"] for other in first.status()["managers"]] == ["standby"], "a standby")
    first.cli("handover")
    first.kill()
    master(second)
    assert not host.has_event() and log_of(second) == ["a"]


def test_a_manager_whose_discovery_is_off_holds_nobody_up(lab):
    pair = Pair(lab)
    master(off := pair.start(0))
    on = controller(lab, "--priority", 1, on=pair.fabric, host="node00001", more=pair.config(1),
                    subsystems=subsystems("a"))
    await_log(on, "a")
    in_sync(on)
    assert not (off.state_dir / "nvme.db").exists()
    off.port = free_port()
    off.config_file.write_text(f"{pair.config(0)}nvme: {{listen: [{json.dumps(at(off.port))}]}}")
    off.cli("reload")
    await_log(off, "a")
    await_alarms(off, "nvme_replication")


def test_zones_by_command(lab):
    daemon = controller(lab, subsystems=subsystems("a", "b"))
    host = NvmeHost(daemon.port, "gpu01", keep_alive=300)
    create = ("nvme", "zone", "create", "training", "--host", "gpu*", "--host", "cpu01", "--subsystem", "a")
    assert "--force" in daemon.cli(*create, check=False).stderr
    assert daemon.cli(*create, "--dry-run").stdout.splitlines()[1].split() == [
        "gpu01", "b", "tcp", "192.0.2.1:4420", "yes"]
    assert not host.has_event()
    daemon.cli(*create, "--force")
    daemon.kill()
    restart(daemon)
    host = NvmeHost(daemon.port, "gpu01", keep_alive=300)
    assert (log_of(daemon, "gpu01"), log_of(daemon, "cpu01"), log_of(daemon)) == (["a"], ["a"], [])
    assert "side effect" in daemon.cli("nvme", "zone", "delete", "training", check=False).stderr
    daemon.cli("nvme", "zone", "remove", "training", "--host", "gpu*")
    host.await_event()
    daemon.cli("nvme", "zone", "delete", "training")
    assert "no host sees" in daemon.cli("nvme", "zones").stdout and log_of(daemon) == []
    event = daemon.json("events", "--kind", "command")["events"][-1]
    assert "deleted the zone training" in event["what"] and event["by"]


def test_only_replace_storage_lets_a_stale_file_undo_a_peers(lab):
    ports, secret = [free_port(), free_port()], private_file(lab.folder / "secret", SECRET)
    newer, stale = (controller(lab, more=f"replication: {{listen: '127.0.0.1:{port}', secret_file: {secret}, "
                               f"peers: ['127.0.0.1:{ports[0]}', '127.0.0.1:{ports[1]}']}}",
                               subsystems=subsystems(*names)) for port, names in zip(ports, ("ab", "a")))
    await_log(stale, "a", "b")
    host = NvmeHost(stale.port, "host", keep_alive=300)
    assert stale.json("reload", "--force")["losses"] == []
    assert "side effect" in stale.cli("reload", "--replace-storage", check=False).stderr
    assert len(host.paths()) == 2
    stale.cli("reload", "--replace-storage", "--force")
    await_log(newer, "a")


def test_one_move_changes_a_servers_partition_and_its_storage(lab):
    daemon = controller(lab, "--sim", DEMO, more="keys: {m_key: 0x1234}", subsystems=subsystems("a", "b"),
                        hosts=[{"nqn": "host", "server": "gpu01"}], zoning=True).wait_until_up()
    for tenant, subsystem in (("red", "a"), ("blue", "b")):
        daemon.cli("tenant", "create", tenant)
        daemon.cli("nvme", "zone", "create", tenant, "--tenant", tenant, "--subsystem", subsystem)
    assert "no tenant green" in daemon.cli("nvme", "zone", "add", "red", "--tenant", "green", check=False).stderr
    daemon.cli("tenant", "add", "red", "gpu01")
    await_log(daemon, "a")
    host = NvmeHost(daemon.port, "host", keep_alive=300)
    loss, = daemon.json("tenant", "move", "blue", "gpu01", "--dry-run")["losses"]
    assert (loss["hosts"], loss["paths"][0]["nqn"], host.has_event()) == (["host"], "a", False)
    daemon.cli("tenant", "move", "blue", "gpu01")
    host.await_event()
    assert log_of(daemon) == ["b"] and "blue" in daemon.cli("partitions", "--node", "gpu01 mlx5_0").stdout
    assert "--force" in daemon.cli("tenant", "delete", "blue", check=False).stderr
    daemon.cli("tenant", "delete", "red")
    daemon.kill()
    restart(daemon)
    assert log_of(daemon) == ["b"]


def interchange(key):
    return f"NVMeTLSkey-1:01:{base64.b64encode(key + zlib.crc32(key).to_bytes(4, 'little')).decode()}:\r\n"


def expand_label(key, label, context):
    """RFC 8446, section 7.1, after HKDF-Extract."""
    info = b"\0\x20" + b"".join(bytes([len(part)]) + part.encode() for part in (f"tls13 {label}", context))
    return hmac.digest(hmac.digest(bytes(32), key, "sha256"), info + b"\1", "sha256")


@pytest.mark.parametrize("key_of, claims, admitted",
                         [("one", "one", True), ("two", "one", False), ("one", "two", False)],
                         ids=["its own", "another's key", "another's name"])
def test_openssl_gets_in_with_a_hosts_own_tls_key_only(lab, key_of, claims, admitted):
    keys = {name: hashlib.sha256(name.encode()).digest() for name in ("one", "two")}
    daemon = controller(lab, subsystems=subsystems("a"), hosts=[
        {"nqn": name, "tls_key_file": private_file(lab.folder / name, interchange(key))} for name, key in keys.items()])
    identity = f"NVMe0R01 one {DISCOVERY_NQN}"
    psk = expand_label(expand_label(keys[key_of], "HostNQN", "one"), "nvme-tls-psk", identity)
    ours, theirs = socket.socketpair()
    ours.settimeout(60)
    with theirs:
        tunnel = subprocess.Popen(["openssl", "s_client", "-quiet", "-connect", f"127.0.0.1:{daemon.port}", "-psk",
                                   psk.hex(), "-psk_identity", identity], stdin=theirs, stdout=theirs)
    try:
        if admitted:
            assert NvmeHost(daemon.port, claims, through=ours).paths() == ["a 192.0.2.1"]
        else:
            with pytest.raises((ConnectionError, RuntimeError)):
                NvmeHost(daemon.port, claims, through=ours)
            daemon.wait_for_log("not the one" if claims == "one" else "calls itself two")
    finally:
        tunnel.kill()
        tunnel.wait()
    assert interchange(keys["one"])[16:40] not in daemon.log() + daemon.cli("--json", "nvme", "hosts").stdout


@as_root
def test_the_check_names_a_key_that_the_unit_could_not_read(lab):
    key = private_file(lab.folder / "key", interchange(bytes(32)))
    (lab.folder / "weft.yaml").write_text(f"nvme: {{hosts: [{{nqn: a, tls_key_file: {key}}}]}}")
    check = (WEFTD, "--check-config", "--config", lab.folder / "weft.yaml")
    run(*check)
    os.chown(key, NOBODY, NOBODY)
    done = run(*check, check=False)
    assert done.returncode == 1 and key in done.stderr and "systemd unit" in done.stderr


def test_a_bad_configuration_ends_the_unit_for_good(lab):
    (lab.folder / "weft.yaml").write_text("nvme: {zone: {}}")
    command = (WEFTD, "--no-sm", "--state-dir", lab.folder / "state", "--config", lab.folder / "weft.yaml")
    assert run(*command, check=False).returncode == 2
    status = run(*command, check=False, env=dict(os.environ, NOTIFY_SOCKET=str(lab.folder / "notify"))).returncode
    assert f"\nRestartPreventExitStatus={status}\n" in (ROOT / "etc/systemd/weftd.service.in").read_text()
    assert status != 2
