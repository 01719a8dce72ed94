"""`weft doctor` and `weft top` on a running daemon, with faults planted in its simulator."""
import json

import pytest

from lab import WEFT, run
from monitoring import Watched


@pytest.fixture(scope="module")
def daemon(module_lab):
    return module_lab.start(Watched, "--sim", module_lab.fabric("tree3 4")).polled()


def test_a_healthy_fabric_has_no_findings_and_no_congestion(daemon):
    daemon.cli("sim", "traffic", "background")
    daemon.fresh_scrape()
    assert daemon.cli("doctor").stdout == "Nothing is wrong.\n"
    assert daemon.json("doctor") == {"healthy": True, "findings": [], "standby_view": False}
    assert "no congestion" in daemon.cli("top").stdout


@pytest.mark.parametrize("pattern", ["overloaded-link", "incast", "slow-adapter"])
def test_top_tells_the_kinds_of_congestion_apart(daemon, pattern):
    planted = daemon.json("sim", "traffic", pattern)["port"]
    top = daemon.json("top")
    assert [(root["cause"], root["from"]) for root in top["roots"]] == [(pattern.replace("-", "_"), planted)]
    assert top["busiest"] and top["waiting"]
    assert top["roots"][0]["summary"] in daemon.cli("top").stdout
    assert list(daemon.findings()) == (["slow_adapter"] if pattern == "slow-adapter" else [])
    daemon.cli("sim", "traffic", "none")


@pytest.mark.parametrize("kind, place, plant, mend", [
    ("slow_link", "leaf01-000:3", "fault slow leaf01-000:3", "fault slow leaf01-000:3 --clear"),
    ("silent_node", "node00009", "fault silent node00009", "fault silent node00009 --clear"),
    ("missing_uplink", "leaf02-001:4", "unplug leaf02-001:4", "plug leaf02-001:4"),
    ("rising_errors", "spine03-000:2", "fault errors spine03-000:2", None),
])
def test_the_doctor_finds_a_planted_fault_and_forgets_a_mended_one(lab, kind, place, plant, mend):
    daemon = lab.start(Watched, "--sim", lab.fabric("tree3 4")).polled()
    daemon.cli("sim", *plant.split())
    finding = daemon.wait_for(lambda: daemon.findings().get(kind), kind)
    assert [place in site["place"] for site in finding["sites"]] == [True]
    told = daemon.cli("doctor", check=False)
    assert told.returncode == 1 and place in told.stdout and finding["next_step"] in told.stdout
    daemon.scrape_when(lambda scrape: scrape.value("weft_doctor_sites", kind=kind) == 1)
    if mend:
        daemon.cli("sim", *mend.split())
        daemon.wait_for(lambda: not daemon.findings(), "a clean bill")


def test_the_doctor_reads_a_saved_fabric(lab):
    assert run(WEFT, "--fabric", lab.fabric("tree3 8"), "doctor").stdout == "Nothing is wrong.\n"
    done = run(WEFT, "--fabric", lab.fabric("tree2 12 --cut 1"), "--json", "doctor", check=False)
    assert done.returncode == 1
    assert [finding["kind"] for finding in json.loads(done.stdout)["findings"]] == ["missing_uplink"]


def test_top_says_why_there_are_no_counters(lab):
    done = lab.weftd("--sim", lab.fabric("tree2 4")).wait_until_up().cli("top", check=False)
    assert done.returncode == 2 and "`metrics` is off" in done.stderr
