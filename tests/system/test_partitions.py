"""Partitions, QoS and keys, as stock tools see them."""
import json
import re
import signal

import pytest

from control import SMALL, refusal
from lab import ROOT, WEFT, WEFTD, run
from stock_tools import PKEY_TABLE, Tapped, hosts_in, lids, pkeys, port_info

DEMO = ROOT / "etc/fabrics/demo.net"
TENANTS = """\
partitions:
  default: {limited: [ALL]}
  blue: {pkey: 0x10, full: ["node00001*"], limited: ["node00002*", "node00003*"]}
"""


def idle(daemon):
    daemon.wait_for(lambda: (status := daemon.status()).get("ready") and not status["busy"], "an idle manager")
    return daemon


def test_smpquery_on_ibsim_sees_the_keys_and_lanes_and_a_reload_writes_the_difference(lab):
    topology = lab.fabric("tree2 4")
    hosts, fabric = hosts_in(topology), lab.ibsim(topology)
    tap = Tapped(fabric, "weft")
    qos = "qos: {classes: {blue: {share: 25, sl: 2, match: {partition: blue}}}}\n"
    daemon = idle(lab.weftd(on=tap, config=TENANTS + qos))
    lid = lids(fabric)
    assert [pkeys(fabric, lid[host.guid]) for host in hosts[:5]] == [
        [0xFFFF], [0x7FFF, 0x8010], [0x7FFF, 0x0010], [0x7FFF, 0x0010], [0x7FFF]]
    leaf, port = lid["0x" + hosts[2].switch_id[2:]], hosts[2].switch_port
    assert pkeys(fabric, leaf, port) == [0x7FFF, 0x0010]
    for target in [(lid[hosts[2].guid],), (leaf, port)]:
        rows = re.findall(r"out +\d+: (.*)", fabric.tool("smpquery", "sl2vl", *target))
        assert rows and all(re.findall(r"\d+", row) == ["0", "0", "1"] + ["0"] * 13 for row in rows)
    low = fabric.tool("smpquery", "vlarb", leaf, port).split("High priority")[0]
    lanes, weights = ([int(cell, 16) for cell in re.findall(r"0x\w+", row)] for row in re.findall(r": \|(.*)", low))
    assert sum(w for lane, w in zip(lanes, weights) if lane == 1) / sum(weights) == pytest.approx(0.25, abs=0.01)

    before = len(tap.sets())
    daemon.config_file.write_text(TENANTS.replace("node00003", "node00004") + qos)
    assert "limited" in daemon.cli("reload", "--dry-run").stdout
    assert len(tap.sets()) == before
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for(lambda: pkeys(fabric, lid[hosts[4].guid]) == [0x7FFF, 0x0010], "the new member")
    idle(daemon)
    assert pkeys(fabric, lid[hosts[3].guid]) == [0x7FFF]
    assert [each[0] for each in tap.sets()[before:]] == [PKEY_TABLE] * 4  # Two hosts, and their switch ports.


def test_partitions_and_path_explain_the_policy(lab):
    daemon = idle(lab.weftd("--sim", lab.fabric("tree2 4"), config=TENANTS))
    listed = daemon.json("partitions")["partitions"]
    assert [(each["name"], each["full"], each["limited"]) for each in listed] == [("default", 1, 7), ("blue", 1, 2)]
    members = daemon.json("partitions", "blue")["members"]
    assert sorted((each["membership"], each["slot"]) for each in members) == [("full", 1)] + [("limited", 1)] * 2
    assert "0x8010" in daemon.cli("partitions", "--node", "node00001").stdout
    assert "Did you mean 'blue'" in daemon.cli("partitions", "bleu", check=False).stderr
    assert daemon.json("path", "node00001", "node00002")["partition"] == "blue"
    refused = daemon.cli("path", "node00002", "node00003", "--pkey", "0x10", check=False)
    assert refused.returncode == 1 and "both limited members of partition blue" in refused.stdout
    assert "share no partition" in daemon.cli("path", "node00001", "node00005", check=False).stdout
    lid = lids(daemon)
    leaf = lid["0x" + hosts_in(lab.fabric("tree2 4"))[2].switch_id[2:]]
    assert port_info(daemon, leaf, 1)["PartEnforceInb"] == "1"


def test_the_example_keeps_storage_apart_from_gpu_traffic():
    def path(*words):
        config = ROOT / "etc/storage-apart.yaml"
        return json.loads(run(WEFT, "--json", "--fabric", DEMO, "--config", config, "path", *words, check=False).stdout)

    gpus, storage = path("gpu01 mlx5_0", "gpu09 mlx5_0"), path("gpu01 mlx5_0", "storage1", "--pkey", "0x10")
    assert (gpus["partition"], gpus["sl"], gpus["traffic_class"]) == ("default", 0, "default")
    assert (storage["partition"], storage["sl"], storage["traffic_class"]) == ("storage", 1, "storage")
    for port in (4420, 3260):
        assert path("gpu01 mlx5_0", "storage1", "--service-id", hex(0x01060000 + port))["sl"] == 1
    assert not path("gpu01 mlx5_0", "gpu09 mlx5_0", "--pkey", "0x10")["reachable"]
    assert not path("storage1", "storage2", "--pkey", "0x7fff")["reachable"]


def test_an_empty_half_written_or_byte_sized_partitions_file(lab):
    file = lab.folder / "partitions.conf"
    file.write_text("")
    daemon = idle(lab.weftd("--sim", lab.fabric("tree2 4"), config=f"partitions_file: {file}\n"))

    def groups():
        listing = daemon.tool("saquery", "-g")
        return sorted(zip(re.findall(r"MGID\.+(\S+)", listing), re.findall(r"Mtu\.+(\S+)", listing)))

    assert groups() == [("ff12:401b:ffff::ffff:ffff", "0x84")]
    good = "Default=0x7fff, ipoib, mtu=4096 : ALL=full ;\nblue=0x10, ipoib, mtu=5 : ALL=full ;\n"
    file.write_text(good)
    daemon.cli("reload")
    wanted = [("ff12:401b:8010::ffff:ffff", "0x85"), ("ff12:401b:ffff::ffff:ffff", "0x85")]
    daemon.wait_for(lambda: groups() == wanted, "both broadcast groups")
    for bad, cause in [("", "is empty now"), (good[:-12], "half written"), (good.replace("96", "00"), "mtu must be")]:
        file.write_text(bad)
        for dry_run in (["--dry-run"], []):
            refused = daemon.cli("reload", *dry_run, check=False)
            assert refused.returncode == 2 and cause in refused.stderr
        assert groups() == wanted


@pytest.mark.parametrize("entry, count, cause", [
    ("1,", 1_000_001, "1000000 members"),
    ("1=full,2,", 100_001, "200000 changes"),
    ("mgid=ff12::1\n", 16_384, "16383 multicast groups"),
])
def test_a_runaway_partitions_file(tmp_path, entry, count, cause):
    (tmp_path / "p.conf").write_text(f"a=1 : {entry * count};")
    (tmp_path / "weft.yaml").write_text("partitions_file: p.conf")
    assert cause in refusal(run(*SMALL, WEFTD, "--check-config", "--config", tmp_path / "weft.yaml", check=False))


def test_m_keys_guard_the_ports_through_a_change_of_secret_and_a_crash(lab):
    topology, secret = lab.fabric("tree2 4"), lab.folder / "m_key.secret"
    fabric = lab.serve(topology)
    secret.touch(0o600)
    secret.write_text("the first secret\n")
    config = f"keys: {{secret_file: {secret}, protection_level: 2}}\nmad: {{timeout: 25ms}}\n"
    daemon = idle(lab.weftd(on=fabric, config=config))

    def exported_key():
        daemon.cli("export", "opensm", lab.folder / "out", "--force")
        return re.search(hosts_in(topology)[0].guid + r" (\w+)", (lab.folder / "out/guid2mkey").read_text())[1]

    def answers(*key):
        return "Mkey" in fabric.tool("smpquery", "-t", 20, *key, "-D", "portinfo", "0", check=False)

    first = exported_key()
    daemon.wait_for(lambda: answers("-y", first) and not answers(), "the first key")
    secret.write_text("the second secret\n")
    daemon.cli("reload")
    daemon.kill()
    daemon.start()
    daemon.wait_for(lambda: idle(daemon).status()["fabric"]["adapters"] == 8, "every host")
    second = exported_key()
    daemon.wait_for(lambda: answers("-y", second) and not answers("-y", first), "the second key")
    shown = daemon.log() + json.dumps([daemon.status(), daemon.json("events")])
    assert not [word for word in ("first secret", "second secret", first[2:], second[2:]) if word in shown]
