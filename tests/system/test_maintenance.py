"""An operator's commands to a running manager, and what `weft status` and `weft events` then say."""
import json

import pytest

from control import DEMO, refusal
from lab import WEFT


@pytest.fixture
def daemon(lab):
    return lab.weftd("--sim", DEMO).wait_until_up()


def way(daemon):
    return [f"{hop['from']['node']}:{hop['from']['port']}" for hop in daemon.json("path", "gpu01", "storage2")["hops"]]


def link_states(daemon, node):
    return {link["a"]["port"]: link["state"] for link in daemon.json("links", node)["links"]}


def test_status_names_the_engine_and_why_the_configured_one_failed(lab):
    daemon = lab.weftd("--sim", lab.fabric("torus 3 3 3"), "--engine", "tree").wait_until_up()
    status = daemon.status()
    assert status["engine_configured"] == "tree" != status["engine"] and status["verdict"]["passed"]
    rejected = status["engines_rejected"][0]
    text = daemon.cli("status").stdout
    assert f"tree: {rejected['reason']}" in text and f"{status['engine']} (configured: tree)" in text
    daemon.wait_for_log(rejected["reason"])


def test_a_drain_moves_traffic_off_and_outlives_a_restart(daemon):
    before = way(daemon)
    daemon.cli("drain", before[1])
    assert before[1] not in way(daemon)
    assert link_states(daemon, "leaf1")[int(before[1].split(":")[1])] == "drained"
    daemon.cli("undrain", before[1])
    assert way(daemon) == before

    spine = before[2].split(":")[0]
    daemon.cli("drain", spine)
    daemon.kill()
    daemon.start()
    assert f"Drained  {spine}" in daemon.wait_until_up().cli("status").stdout
    assert spine not in str(way(daemon))
    daemon.cli("undrain", spine)
    assert daemon.status()["drained"] == []


def test_a_drained_switch_that_is_gone_can_be_undrained(daemon):
    daemon.cli("drain", "spine4")
    daemon.cli("sim", "unplug", "spine4")
    daemon.wait_for(lambda: daemon.status()["fabric"]["switches"] == 7, "the switch to go")
    daemon.cli("undrain", daemon.status()["drained"][0]["node"])
    assert daemon.status()["drained"] == []


@pytest.mark.parametrize("words, reason", [
    (["drain", "leaf2"], "would cut off 9 ports of 9 hosts (gpu[01-08],storage1)"),
    (["drain", "leaf1:33"], "Its ports are 1 to 32"),
    (["undrain", "spine1"], "is not drained"),
    (["port", "disable", "admin1"], "weft handover"),
    (["port", "reset", "leaf1"], "Say which port"),
    (["handover"], "no standby"),
])
def test_a_harmful_or_senseless_order_is_refused(daemon, words, reason):
    assert reason in refusal(daemon.cli(*words, check=False))


def test_a_disabled_port_stays_in_view_until_it_is_enabled(daemon):
    daemon.cli("port", "disable", "leaf1:18")
    assert 18 not in link_states(daemon, "leaf1") and "Disabled  leaf1:18" in daemon.cli("status").stdout
    daemon.cli("port", "enable", "leaf1:18")
    daemon.cli("port", "reset", "leaf1:19")
    daemon.wait_for(lambda: [link_states(daemon, "leaf1").get(port) for port in (18, 19)] == ["active"] * 2)
    assert daemon.status()["disabled"] == []


def test_sweep_and_rebalance_write_nothing_to_a_settled_fabric(daemon):
    before = daemon.status()["work"]
    daemon.cli("sweep")
    assert "afresh" in daemon.cli("rebalance").stdout
    after = daemon.status()["work"]
    assert after["full_sweeps"] > before["full_sweeps"] and after["table_writes"] == before["table_writes"]


def test_events_are_followed_filtered_and_kept(lab, daemon):
    follower = lab.program(WEFT, "--state-dir", daemon.state_dir, "--json", "events", "--follow")
    follower.wait_for_log("subnet_up")
    daemon.cli("sim", "unplug", "leaf1:17")
    follower.wait_for_log("link_down")
    event = next(event for event in map(json.loads, follower.log().splitlines()) if event["kind"] == "link_down")
    assert "leaf1:17" in event["where"] and event["action"] and event["took_seconds"] > 0
    assert daemon.stop() == 0 and follower.process.wait(60) == 3

    daemon.start()
    daemon.wait_until_up()
    for words in (["--kind", "link_down"], ["--severity", "warning", "--match", "leaf1:17", "--since", "1h"]):
        assert daemon.json("events", *words)["events"] == [event]
    assert len(daemon.cli("events", "-n", 2).stdout.splitlines()) == 2


def test_handover_and_sigterm_pass_the_subnet_on(lab):
    fabric = lab.serve(DEMO)
    first = lab.weftd("--priority", 5, on=fabric, host="admin1").wait_until_up()
    second = lab.weftd("--priority", 5, on=fabric, host="admin2").wait_for_state("standby")
    first.wait_for(lambda: "standby: admin2 mlx5_0" in first.cli("status").stdout, "the standby to show")
    second.wait_for(lambda: "master: admin1 mlx5_0" in second.cli("status").stdout, "the master to show")
    assert "master" in refusal(second.cli("drain", "spine1", check=False))

    first.cli("handover")
    second.wait_until_up()
    first.wait_for_state("standby")
    second.wait_for(lambda: [peer["state"] for peer in second.status()["managers"]] in (["standby"], ["not_active"]))
    assert second.stop() == 0
    assert first.wait_until_up().json("path", "gpu01", "storage2")["reachable"]
