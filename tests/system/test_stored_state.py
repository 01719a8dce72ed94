"""The state folder of a whole daemon, through crashes and failing disks."""
import os
import random
import re
import resource
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from control import DEMO, in_private_machine, nvme_on_loopback
from lab import ROOT, WEFT, WEFTD, run, wait_for
from stock_tools import hosts_in, is_master, lids, pkeys


def up(daemon):
    daemon.wait_for(lambda: (now := daemon.status()).get("ready") and not now["busy"], "the subnet to be up")
    return daemon


def alarms(daemon):
    return [alarm["kind"] for alarm in daemon.status()["alarms"]]


class BoundByModes:
    """Stands for a fabric, and takes from root the right to ignore a file's mode."""

    def __init__(self, fabric):
        self.fabric = fabric

    def launch(self, command, host=None):
        command, env = self.fabric.launch(command, host)
        return (["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []) + command, env


def set_writable(daemon, writable):
    for file in daemon.state_dir.glob("*.db*"):
        file.chmod(0o600 if writable else 0o400)
    daemon.state_dir.chmod(0o700 if writable else 0o500)


def set_room(daemon, has_room):
    hard = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)[1]
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (hard if has_room else 0, hard))


@pytest.fixture
def fabric(lab):
    return lab.serve(lab.fabric("tree2 4"))


def test_sigkill_at_random_moments_loses_no_acknowledged_drain_and_changes_no_lid(lab, fabric):
    daemon, draws = up(lab.weftd(on=fabric)), random.Random(1)
    before, links = lids(fabric), [f"leaf00{leaf}:3" for leaf in range(4)]
    for _ in range(6):
        drained = len(daemon.status()["drained"])
        possible = {drained}
        killer = threading.Timer(draws.uniform(0, 0.3), daemon.kill)
        killer.start()
        while daemon.process.poll() is None:
            wanted = drained + (1 if drained == 0 or (drained < 4 and draws.random() < 0.5) else -1)
            possible.add(wanted)
            words = ("drain", links[drained]) if wanted > drained else ("undrain", links[wanted])
            if daemon.cli(*words, check=False).returncode != 0:
                break
            drained, possible = wanted, {wanted}
        killer.join()
        daemon.start()
        assert len(up(daemon).status()["drained"]) in possible
    assert lids(fabric) == before and not list(daemon.state_dir.glob("*damaged*"))


@pytest.mark.parametrize("set_disk", [set_room, set_writable])
def test_repairs_go_on_under_an_alarm_while_the_disk_fails(lab, fabric, set_disk):
    daemon = up(lab.weftd(on=BoundByModes(fabric)))
    daemon.cli("drain", "leaf001:3")
    set_disk(daemon, False)
    hop = daemon.json("path", "node00000", "node00007")["hops"][2]["from"]
    fabric.cli("sim", "unplug", f"{hop['node']}:{hop['port']}")
    daemon.wait_for(lambda: daemon.status()["work"]["repairs"] > 0, "the repair")
    assert up(daemon).json("path", "node00000", "node00007")["reachable"]
    daemon.wait_for(lambda: "store_failing" in alarms(daemon), "the alarm")
    refused = daemon.cli("drain", "leaf002:3", check=False)
    assert refused.returncode == 2 and "not stored" in refused.stderr
    set_disk(daemon, True)
    daemon.wait_for(lambda: "store_failing" not in alarms(daemon), "the alarm to clear")
    daemon.stop()
    daemon.start()
    assert len(up(daemon).status()["drained"]) == 2
    assert daemon.json("events", "--kind", "link_down")["events"]


def test_a_disk_that_is_really_full_loses_nothing_and_lets_a_daemon_start():
    script = '''
        weft=$1 weftd=$2 fabric=$3; export WEFT_STATE_DIR=/var/lib/weft; mount -o remount,size=1m /var/lib
        await() { until "$weft" --json status | grep -q "$1"; do kill -0 $!; sleep 0.05; done; }
        start() { "$weftd" --sim "$fabric" & await '"ready": *true'; "$weft" path gpu01 storage2 >&2; }
        start; "$weft" drain spine1
        cat /dev/zero >/var/lib/filler || "$weft" drain spine2 2>&1 || kill -KILL $!; wait
        start; await 'disk is full'; "$weft" status'''
    output = in_private_machine(script, WEFT, WEFTD, DEMO)
    assert "not stored" in output and "disk is full" in output and re.search(r"^Drained +spine1$", output, re.M)


def test_a_daemon_starts_in_a_read_only_folder_and_manages_from_what_is_stored(lab, fabric):
    daemon = up(lab.weftd(on=BoundByModes(fabric)))
    daemon.cli("drain", "leaf001:3")
    before = lids(fabric)
    daemon.stop()
    set_writable(daemon, False)
    fabric.cli("sim", "reboot", "leaf003")
    daemon.start()
    daemon.wait_for(lambda: is_master(fabric, hosts_in(lab.fabric("tree2 4"))[0]) and lids(fabric) == before, "LIDs")
    set_writable(daemon, True)
    assert len(up(daemon).status()["drained"]) == 1


def test_a_damaged_ledger_is_set_aside_and_lids_come_from_the_wire(lab, fabric):
    fabric.cli("sim", "unplug", "node00002")  # It then gets the last LID, which a fresh start would not give it.
    daemon = up(lab.weftd(on=fabric))
    fabric.cli("sim", "plug", "node00002")
    daemon.wait_for(lambda: 14 in lids(fabric).values(), "the last LID")
    before = lids(fabric)
    up(daemon).stop()
    ledger = daemon.state_dir / "ledger.db"
    ledger.write_bytes(damaged := ledger.read_bytes()[:4096] + b"\xa5" * 4096)
    daemon.start()
    assert "ledger.db.damaged" in up(daemon).cli("events", "--kind", "store_damaged").stdout
    assert lids(fabric) == before and (daemon.state_dir / "ledger.db.damaged").read_bytes() == damaged


def test_a_second_daemon_and_a_newer_format_are_refused(lab):
    daemon = up(lab.weftd("--sim", lab.fabric("tree2 4")))
    second = run(*daemon.command, check=False)
    assert second.returncode == 2 and "Another weftd is using" in second.stderr
    assert daemon.status()["state"] == "master"
    daemon.stop()
    with closing(sqlite3.connect(daemon.state_dir / "ledger.db")) as database:
        database.execute("PRAGMA user_version = 9")
    stored = (daemon.state_dir / "ledger.db").read_bytes()
    newer = run(*daemon.command, check=False)
    assert newer.returncode == 2 and "from a newer Weft" in newer.stderr
    assert (daemon.state_dir / "ledger.db").read_bytes() == stored


def format_of(file):
    with closing(sqlite3.connect(f"file:{file}?immutable=1", uri=True)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def test_every_format_up_to_the_present_one_has_a_stored_example(lab):
    daemon = up(lab.weftd("--sim", DEMO, config=nvme_on_loopback()))
    daemon.cli("nvme", "add", "nqn.2026-01.org.example:a", "-t", "tcp", "-a", "192.0.2.1")
    daemon.stop()
    examples = {"ledger.db": "system/stored/format-{}/ledger.db", "events.db": "system/stored/format-{}/events.db",
                "history.db": "system/stored/history-{}.db", "nvme.db": "discovery/format-{}.db"}
    assert {file.name for file in daemon.state_dir.glob("*.db")} == set(examples)
    for name, example in examples.items():
        versions = list(range(1, format_of(daemon.state_dir / name) + 1))
        assert versions and [format_of(ROOT / "tests" / example.format(version)) for version in versions] == versions


def test_the_newest_example_has_every_section_of_the_ledger():
    source = "".join(path.read_text() for path in ROOT.glob("sm/**/*") if path.suffix in (".cpp", ".h"))
    sections = set(re.findall(r'\bk(?!First)\w+Section = "(\w+)"', source))
    newest = max(ROOT.glob("tests/system/stored/format-*/ledger.db"), key=format_of)
    with closing(sqlite3.connect(f"file:{newest}?immutable=1", uri=True)) as database:
        assert "lids" in sections and sections <= {row[0] for row in database.execute("SELECT section FROM ledger")}


def test_a_folder_in_format_1_is_still_understood(lab, fabric):
    """Its daemon gave node00002 the last LID, drained a link, and had node00001 in partition 0x20 before 0x10.

    A held link, an alias GUID and the other sections that only trouble fills were added to it.
    """
    config = ('partitions: {default: {full: ALL},\n'
              '  a: {pkey: 0x10, full: "node00001*"}, b: {pkey: 0x20, full: "node00001*"}}\n')
    daemon = lab.weftd("--check-config", on=fabric, config=config)
    assert daemon.process.wait(60) == 0
    shutil.copytree(ROOT / "tests/system/stored/format-1", daemon.state_dir)
    daemon.command.remove("--check-config")
    daemon.start()
    status = up(daemon).status()  # The link is held for only ten seconds.
    assert [(link["node"], link["port"]) for link in status["drained"]] == [("leaf001", 3)]
    hosts, lid = hosts_in(lab.fabric("tree2 4")), lids(fabric)
    assert lid[hosts[2].guid] == 14
    assert pkeys(fabric, lid[hosts[1].guid]) == [0xFFFF, 0x8020, 0x8010]
    assert [held["flaps"] for held in status["held"]] == [3]
    assert "0x0002c90300000099" in fabric.tool("saquery", "GUIDInfoRecord", lid[hosts[1].guid])
    assert "drained" in daemon.cli("events", "--kind", "command").stdout
    assert not list(daemon.state_dir.glob("*damaged*"))


def test_a_ledger_in_format_2_is_still_understood(lab, fabric):
    """It is the example of format 1, after its daemon drained spine000, disabled node00006 and met a standby.

    Its inventory has a server that the fabric lacks, and it has the moved entries of a job that has ended.
    """
    daemon = lab.weftd("--check-config", on=fabric)
    assert daemon.process.wait(60) == 0
    shutil.copytree(ROOT / "tests/system/stored/format-2", daemon.state_dir)
    daemon.command.remove("--check-config")
    daemon.start()
    wait_for(lambda: up(daemon).status()["disabled"], "the port to be disabled")
    status = daemon.status()
    assert sorted((link["node"], link["port"]) for link in status["drained"]) == [("leaf001", 3), ("spine000", 0)]
    assert [(port["node"], port["port"]) for port in status["disabled"]] == [("leaf003", 1)]
    assert "gone01 mlx5_0" in daemon.cli("inventory", "--missing").stdout
    assert not list(daemon.state_dir.glob("*damaged*"))
