"""What is missing, retired, planned or under maintenance, and `weft check`, as an operator meets them."""
import csv
import os
import re
from datetime import datetime, timedelta

import pytest

from control import DEMO, call, refusal
from lab import BUILD, ROOT, WEFT, run
from monitoring import Watched, fetch
from test_manual import blocks, is_printed, shell
from test_replication import Pair, in_sync, master

FACTORY = "MT4123 ConnectX6 Mellanox Technologies"


def findings(daemon):
    return {finding["kind"]: finding for finding in daemon.json("doctor", check=False)["findings"]}


def places(daemon):
    return {kind: sorted(site["place"] for site in finding["sites"]) for kind, finding in findings(daemon).items()}


def wait_for_places(daemon, **wanted):
    daemon.wait_for(lambda: print(now := places(daemon)) or now == wanted, f"the findings {wanted}")


@pytest.fixture
def daemon(lab):
    return lab.weftd("--sim", DEMO).wait_until_up()


def test_a_dead_leaf_is_named_everywhere_until_it_is_retired(lab):
    fabric = lab.serve(DEMO)
    daemon = lab.start(Watched, on=fabric, host="admin1").wait_until_up()
    slurm = daemon.cli("topology", "--format", "slurm").stdout
    fabric.cli("sim", "unplug", "leaf3")
    daemon.wait_for(lambda: daemon.json("events", "--match", "gpu12", "--kind", "nodes_missing")["events"], "the event")
    assert daemon.stop() == 0
    daemon.start()
    daemon.wait_until_up()

    wait_for_places(daemon, missing_switch=["leaf3"])
    found = findings(daemon)["missing_switch"]
    assert found["severity"] == "critical" and "gpu12" in found["sites"][0]["servers"]
    status = daemon.cli("status").stdout
    assert "1 switch, 9 adapters" in status and "all active" not in status
    [series] = daemon.scrape_when(lambda scrape: scrape.series("weft_missing_info")).series("weft_missing_info")
    assert series["place"] == "leaf3" and "gpu[09-16]" in series["affects"]
    assert daemon.cli("topology", "--format", "slurm").stdout == slurm
    missing = daemon.json("inventory", "--missing")
    assert [node["cause"] for node in missing["nodes"]] == [None] + ["leaf3"] * 9
    assert all("leaf3" in (cable["a"]["node"], cable["b"]["node"]) for cable in missing["cables"])
    assert len(missing["cables"]) == len(run(WEFT, "--fabric", DEMO, "links", "leaf3").stdout.splitlines()) - 1

    assert "is on the fabric" in refusal(daemon.cli("retire", "leaf2", check=False))
    assert "would retire 1 switch (leaf3) and 9 adapters" in daemon.cli("retire", "leaf3", "--dry-run").stdout
    assert places(daemon)
    daemon.cli("retire", "leaf3")
    assert daemon.json("doctor") == {"healthy": True, "findings": [], "standby_view": False}
    assert daemon.cli("inventory", "--missing").stdout == "Nothing is missing.\n"


def test_an_absent_node_can_be_named(daemon):
    daemon.cli("sim", "unplug", "gpu03 mlx5_1")
    daemon.cli("sim", "unplug", "storage1")
    wait_for_places(daemon, missing_rail=["gpu03"], missing_server=["storage1"])
    path = daemon.cli("path", "gpu01", "gpu03", check=False)
    assert path.returncode == 1 and "gpu03 mlx5_1 is missing from leaf2:3" in path.stdout
    assert "1 of 2 rails" in path.stdout
    assert daemon.json("path", "gpu01 mlx5_0", "gpu03 mlx5_0")["reachable"]
    assert "storage1 mlx5_0 is missing" in daemon.json("path", "gpu01", "storage1", check=False)["reason"]
    assert [port["state"] for port in daemon.json("counters", "gpu03")["ports"]] == ["active", "missing"]
    assert len(daemon.json("partitions", "--node", "gpu04")["members"]) == 2
    assert "is missing from leaf2:9" in refusal(daemon.cli("partitions", "--node", "storage1", check=False))
    assert [node["answering"] for node in daemon.json("nodes", "storage1")["nodes"]] == [False]
    assert [link["state"] for link in daemon.json("links", "storage1")["links"]] == ["missing"]
    assert "disabled leaf2:9" in daemon.cli("port", "disable", "storage1").stdout
    daemon.cli("retire", "gpu03")
    wait_for_places(daemon)


def test_a_retired_cable_is_not_missed_by_its_siblings_either(daemon):
    assert "Pull it first" in refusal(daemon.cli("retire", "leaf1:17", check=False))
    daemon.cli("sim", "unplug", "leaf1:17")
    wait_for_places(daemon, missing_uplink=["leaf1:17 - spine1:1"])
    daemon.cli("retire", "--all")
    assert places(daemon) == {}


def test_the_csv_keeps_names_as_text(lab):
    path = lab.folder / "odd.net"
    path.write_text(DEMO.read_text().replace("spine4", "=1+1,x"))
    rows = list(csv.DictReader(run(WEFT, "--fabric", path, "inventory", "--csv").stdout.splitlines()))
    assert {row["kind"] for row in rows} == {"switch", "server", "adapter", "cable"}
    assert "'=1+1,x" in [row["name"] for row in rows] and {row["state"] for row in rows} == {"present"}


def test_a_plan_shows_what_was_never_installed_and_what_is_crossed(lab):
    fabric = lab.serve(DEMO)
    fabric.cli("sim", "unplug", "leaf4")
    daemon = lab.weftd(on=fabric, host="admin1").wait_until_up()
    rows = csv.reader(run(WEFT, "--fabric", DEMO, "topology", "--format", "csv").stdout.splitlines())
    plan = lab.folder / "plan.csv"
    plan.write_text("".join(",".join(row[0:2] + row[3:5]) + "\r\n" for row in rows))
    daemon.cli("cabling", "adopt", plan)
    assert places(daemon) == {"missing_switch": ["leaf4"]}
    assert daemon.json("inventory", "leaf4")["nodes"][0]["guid"] is None
    daemon.cli("maintenance", "begin", "leaf4", "--floor", 100)

    for words in ("plug leaf4", "unplug leaf1:2", "unplug leaf1:3"):
        fabric.cli("sim", *words.split())
    daemon.wait_for(lambda: daemon.json("inventory", "leaf4")["nodes"][0]["guid"], "the leaf")
    daemon.cli("maintenance", "end", "leaf4")
    fabric.cli("sim", "plug", "leaf1:2", "gpu03 mlx5_0:1")
    fabric.cli("sim", "plug", "leaf1:3", "gpu02 mlx5_0:1")
    wait_for_places(daemon, miscabled=["leaf1:2 - gpu02 mlx5_0:1", "leaf1:3 - gpu03 mlx5_0:1"])
    assert daemon.json("events", "--kind", "node_replaced")["events"] == []
    daemon.cli("cabling", "adopt", "--none")
    assert places(daemon) == {}


def test_the_inventory_and_its_orders_survive_a_failover(lab):
    pair = Pair(lab)
    first = pair.start(0)
    master(first)
    pair.fabric.cli("sim", "unplug", "node00005")
    pair.fabric.cli("sim", "unplug", "node00006")
    pair.fabric.cli("sim", "unplug", "node00007")
    wait_for_places(first, missing_server=["node00005", "node00006", "node00007"])
    second = pair.start(1)
    in_sync(first)
    second.wait_for(lambda: second.status().get("ready"))
    assert "follows the master" in refusal(second.cli("retire", "--all", check=False))
    first.cli("retire", "node00005")
    first.cli("maintenance", "begin", "node00006")
    first.cli("handover")
    master(second)
    for daemon in (second, first):
        wait_for_places(daemon, missing_server=["node00007"], maintenance=["node00006"])


def test_a_spare_adapter_waits_for_one_command_to_join_its_tenant(lab):
    path = lab.folder / "with_spare.net"
    path.write_text(DEMO.read_text() + f'\nCa\t1 "H-0002c90300f00000"\t\t# "{FACTORY}"\n'
                    '[1](2c90300f00001)\t"S-0002c90300b00010"[32]\t\t# "leaf1" 4xHDR\n')
    fabric = lab.serve(path)
    fabric.cli("sim", "unplug", "leaf1:32")
    daemon = lab.weftd(on=fabric, host="admin1", config="keys: {m_key: 0x77}").wait_until_up()
    daemon.cli("tenant", "create", "blue")
    daemon.cli("tenant", "add", "blue", "gpu[03-04]")
    fabric.cli("sim", "unplug", "leaf2:3")
    wait_for_places(daemon, missing_rail=["gpu03"])
    fabric.cli("sim", "plug", "leaf2:3", "0x0002c90300f00000:1")
    waiting = {"partition_mismatch": ["gpu03 mlx5_1:1 - leaf2:3"], "unnamed_node": [FACTORY]}
    wait_for_places(daemon, **waiting)
    assert "weft tenant accept" in findings(daemon)["partition_mismatch"]["next_step"]
    assert "is not in the tenant blue" in daemon.cli("check", "gpu03", check=False).stdout

    assert daemon.json("tenant", "accept", "gpu04")["ports"] == []
    daemon.cli("tenant", "accept", "gpu03", "--dry-run")
    assert "the spare adapters of gpu03" in daemon.cli("tenant", "add", "blue", "gpu[03-04]").stdout
    assert places(daemon) == waiting
    assert "in no tenant on arrival: gpu03 (1 port)" in daemon.cli("tenant", "accept", "gpu03").stdout
    daemon.wait_for(lambda: daemon.cli("check", "gpu[03-04]", "--partition", "blue", check=False).returncode == 0)
    assert "0x0002c90300a000a1" not in daemon.cli("--json", "tenant", "show", "blue").stdout
    assert daemon.json("tenant", "accept", "gpu03")["ports"] == []


def spines_between(daemon, hosts):
    paths = [daemon.json("path", "admin1", host) for host in hosts]
    return {hop["to"]["node"] for path in paths for hop in path["hops"] if hop["to"]["node"].startswith("spine")}


def test_maintenance_that_outlasts_its_time_is_reported(daemon):
    assert "with its unit" in refusal(daemon.cli("maintenance", "begin", "gpu01", "--for", "2", check=False))
    daemon.cli("maintenance", "begin", "gpu01", "--for", "100ms")
    daemon.cli("maintenance", "begin", "gpu02")
    wait_for_places(daemon, maintenance_overdue=["gpu01"], maintenance=["gpu02"])
    assert [entry["overdue"] for entry in daemon.json("maintenance", "list")["maintenance"]] == [True, False]


def test_maintenance_drains_keeps_a_floor_and_mutes(daemon):
    hosts = [f"gpu{number:02} mlx5_1" for number in range(1, 9)]
    assert daemon.json("maintenance", "begin", "spine1", "--reason", "<fans>")["uplinks_left_percent"] == 75
    assert "50%" in daemon.cli("maintenance", "begin", "spine2").stdout
    assert "weft maintenance end" in refusal(daemon.cli("undrain", "spine1", check=False))
    daemon.cli("drain", "spine2")
    assert "stays drained" in daemon.cli("undrain", "spine2").stdout
    assert spines_between(daemon, hosts) == {"spine3", "spine4"}
    assert "keeps 25%" in refusal(daemon.cli("maintenance", "begin", "spine3", check=False))
    assert "handover" in refusal(daemon.cli("maintenance", "begin", "leaf1", check=False))
    daemon.cli("maintenance", "begin", "spine3", "--force", "--dry-run")
    leaf = daemon.json("maintenance", "begin", "leaf3")
    assert leaf["drained"] == [] and "gpu09" in leaf["weakened"] and leaf["cut_off"] == ["storage2"]
    daemon.cli("maintenance", "begin", "gpu[01-02]")
    assert "under maintenance" in daemon.cli("check", "gpu09", check=False).stdout

    for node in ("spine1", "leaf3", "gpu01 mlx5_0", "gpu04 mlx5_0"):
        daemon.cli("sim", "unplug", node)
    wait_for_places(daemon, missing_rail=["gpu04"], maintenance=["gpu01", "gpu02", "leaf3", "spine1", "spine2"])
    assert [entry["reason"] for entry in daemon.json("maintenance", "list")["maintenance"]][3] == "<fans>"
    daemon.cli("drain", "spine2")
    assert "Still without a link" in daemon.cli("maintenance", "end", "spine[1-2],gpu[01-02]").stdout
    wait_for_places(daemon, missing_switch=["spine1"], missing_rail=["gpu01", "gpu04"], maintenance=["leaf3"],
                    drained=["spine2"])
    assert "is not under maintenance" in refusal(daemon.cli("maintenance", "end", "spine1", check=False))


def test_the_last_spine_keeps_the_traffic_off_the_others_and_is_known_to(lab):
    daemon = lab.weftd("--sim", DEMO).wait_until_up()
    hosts = ["gpu09 mlx5_0", "gpu13 mlx5_1", "storage2"]
    daemon.cli("maintenance", "begin", "spine[1-3]", "--force")
    outcome = daemon.json("maintenance", "begin", "spine4", "--force")
    assert outcome["drained"] == [] and "Not drained, for want of another way: spine4" in outcome["message"]
    daemon.cli("sim", "unplug", "leaf1:23")
    daemon.cli("sweep")
    assert spines_between(daemon, hosts) == {"spine4"}

    def undrained():
        return [site["place"] for site in findings(daemon)["maintenance"]["sites"] if "not drained" in site["evidence"]]
    daemon.cli("maintenance", "end", "spine1")
    assert undrained() == ["spine4"]
    daemon.cli("maintenance", "begin", "spine4", "--force")
    assert spines_between(daemon, hosts) == {"spine1"} and undrained() == []


def test_maintenance_that_is_begun_again_keeps_its_reason_and_its_length(lab):
    daemon = lab.weftd("--sim", DEMO).wait_until_up()

    def begin(*options):
        daemon.cli("maintenance", "begin", "spine4", *options)
        [window] = daemon.json("maintenance", "list")["maintenance"]
        length = datetime.fromisoformat(window["due"]) - datetime.fromisoformat(window["since"])
        return window["reason"], round(length / timedelta(days=1))
    assert begin("--reason", "fans", "--for", "14d") == begin() == ("fans", 14)
    assert begin("--reason", "power", "--for", "2d") == ("power", 2)


def test_a_torus_switch_keeps_one_cable_for_its_own_hosts(lab):
    daemon = lab.weftd("--sim", lab.fabric("torus 4 4 1")).wait_until_up()
    outcome = daemon.json("maintenance", "begin", "sw2-2-0_000")
    assert len(outcome["drained"]) == 3 and outcome["uplinks_left_percent"] == 75
    assert daemon.json("path", "node00000", outcome["cut_off"][0])["reachable"]
    daemon.cli("maintenance", "end", "sw2-2-0_000")
    assert daemon.status()["drained"] == []


def test_check_fails_only_for_a_hosts_own_faults_and_needs_no_trust(lab):
    daemon = lab.start(Watched, "--sim", DEMO).polled()
    daemon.cli("sim", "unplug", "spine2")
    daemon.cli("sweep")
    daemon.cli("sim", "fault", "errors", "leaf2:5")
    daemon.wait_for(lambda: "rising_errors" in findings(daemon))
    advice = findings(daemon)["rising_errors"]["next_step"]
    assert "weft maintenance begin" in advice and "weft drain" not in advice
    assert daemon.cli("check", "gpu[01-04]").stdout == "".join(f"gpu0{n}: fit, 2 rails at 4xHDR\n" for n in range(1, 5))
    done = daemon.cli("check", "gpu[04-05],gpu99", check=False)
    assert done.returncode == 1 and re.findall(r"^(\w+): NOT FIT", done.stdout, re.M) == ["gpu05", "gpu99"]
    status, reply = call(daemon, "GET", "/v1/check?hosts=gpu05")
    assert status == 200 and reply["errors_checked"] and reply["servers"][0]["faults"][0]["kind"] == "rising_errors"
    assert fetch(daemon.web_port, "/v1/check?hosts=gpu05")[0] == 200
    assert "65536" in refusal(daemon.cli("check", "gpu[1-999999999]", check=False))


def test_the_pages_examples_print_what_they_show(daemon):
    text = "$ \n".join(blocks(ROOT / "docs/inventory.md", "console"))
    for command, shown in re.findall(r"^\$ (weft .*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        def prints_it():
            print(output := shell(daemon, command))
            return all(is_printed(line, output) for line in shown.splitlines())
        daemon.wait_for(prints_it, command, 30)


def test_the_runbooks_firmware_roll_leaves_nothing_behind(daemon):
    tool = daemon.folder / "upgrade-and-reboot"
    tool.write_text('#!/bin/sh\nweft sim unplug "$1"\n'
                    'while weft inventory "$1" --missing | grep -q ^Nothing; do :; done\nweft sim plug "$1"\n')
    tool.chmod(0o755)
    [script] = blocks(ROOT / "docs/runbooks.md", "sh")
    path = f"{daemon.folder}:{BUILD}/bin:{os.environ['PATH']}"
    env = {"WEFT_STATE_DIR": daemon.state_dir, "PATH": path}
    done = run("sh", "-c", script.replace("sleep 5", "sleep 0.1"), env=env)
    assert done.stdout.count("ended maintenance") == 4
    wait_for_places(daemon)
