"""`weft history`, the jobs in `weft top`, and times in `weft events`, on running daemons."""
import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

import openapi
from control import DEMO, call, refusal
from lab import ROOT, WEFT, free_port, run
from remote import Remote
from test_replication import Pair, in_sync, master


def history(daemon, *words, **options):
    done = daemon.cli("--json", "history", *words, check=False, **options)
    assert done.returncode in (0, 1), done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == (report["verdict"] != "nothing")
    return report


def kinds(report, part="episodes"):
    return [each["kind"] for each in report[part]]


@pytest.fixture
def daemon(lab):
    config = f"metrics: 127.0.0.1:{free_port()}\ntelemetry: {{interval: 200ms}}\n"
    started = lab.weftd("--sim", lab.fabric("tree2 8"), config=config).wait_until_up()
    started.wait_for(lambda: started.cli("top", "--once", check=False).returncode == 0, "a poll")
    return started


def test_an_ended_job_is_told_of_its_faults_after_a_restart_and_another_of_nothing(daemon):
    daemon.cli("job", "start", "hit", "node[00004-00011]")
    daemon.cli("job", "start", "spared", "node[00016-00023]")
    daemon.cli("sim", "fault", "errors", "node00005:1")
    daemon.cli("sim", "unplug", "leaf001:5")
    daemon.cli("sim", "traffic", "slow-adapter", "node00008")
    daemon.wait_for(lambda: {"errors", "link_down", "congestion"} <= set(kinds(history(daemon, "--job", "hit"))))
    root = daemon.json("top")["roots"][0]
    assert root["to"]["node"].startswith("node00008") and root["jobs"] == ["hit"]
    assert "Jobs on it: hit." in daemon.cli("top", "--once").stdout
    daemon.cli("sim", "traffic", "none")
    for job in ("hit", "spared"):
        daemon.cli("job", "end", job)
    before = history(daemon, "--job", "hit")
    assert before["hosts"] == "node[00004-00011]" and "reroute" in kinds(before)
    failure = next(each for each in before["episodes"] if each["kind"] == "link_down")
    assert ("leaf001", 5) in [(end["node"], end["port"]) for end in failure["place"]]
    assert (failure["ended"], failure["jobs"]) == (None, ["hit"])
    text = daemon.cli("history", "--job", "hit", check=False).stdout
    assert "episodes on the routes of job hit" in text and "leaf001:5" in text

    status, reply = call(daemon, "GET", "/v1/history")
    schema = openapi.DOCUMENT["paths"]["/v1/history"]["get"]["responses"]["200"]["content"]["application/json"]
    assert status == 200 and openapi.departures(reply, schema["schema"], "history") == []
    assert reply["hosts"] is None and kinds(reply, "blind_spots")[0] == "no_record"

    daemon.stop()
    daemon.start()
    daemon.wait_until_up()
    assert history(daemon, "--job", "hit")["episodes"] == before["episodes"]
    assert "no_master" in kinds(history(daemon, "node0000[4-5]", "--since", before["since"]), "blind_spots")


def test_a_job_that_has_just_ended_is_told_that_nothing_happened(lab):
    daemon = lab.weftd("--sim", DEMO, config=f"metrics: 127.0.0.1:{free_port()}\n").wait_until_up()
    daemon.wait_for(lambda: daemon.cli("top", "--once", check=False).returncode == 0, "a poll")
    daemon.cli("job", "start", "quiet", "gpu[01-04]")
    daemon.cli("job", "end", "quiet")
    report = history(daemon, "--job", "quiet")
    # A loaded machine may hold the daemon still.
    assert report["episodes"] == [] and "not_polled" not in kinds(report, "blind_spots")
    assert report["verdict"] == ("unknown" if report["blind_spots"] else "nothing")


def test_a_record_in_format_1_is_still_understood(lab):
    daemon = lab.weftd("--sim", DEMO).wait_until_up()
    daemon.stop()
    shutil.copy(ROOT / "tests/system/stored/history-1.db", daemon.state_dir / "history.db")
    daemon.start()
    report = history(daemon.wait_until_up(), "--job", "4711")
    assert (report["hosts"], len(report["episodes"])) == ("gpu[01-03,05-06],storage1", 16)
    errors = report["episodes"][kinds(report).index("errors")]
    assert (errors["where"], errors["summary"]) == ("leaf1:18 - spine1:2", "SymbolErrorCounter rose by 177")
    assert errors["jobs"] == ["4711", "4713"]


def test_a_record_that_cannot_be_written_is_an_alarm_and_a_blind_spot(lab):
    daemon = lab.weftd("--sim", DEMO).wait_until_up()
    daemon.stop()
    with closing(sqlite3.connect(daemon.state_dir / "history.db")) as record:
        record.execute("PRAGMA user_version = 99")
    daemon.start()
    assert "not_stored" in kinds(history(daemon.wait_until_up()), "blind_spots")
    failing = [alarm["message"] for alarm in daemon.status()["alarms"] if alarm["kind"] == "store_failing"]
    assert len(failing) == 1 and "history.db" in failing[0]


def test_a_job_is_told_of_the_servers_that_were_away_at_its_start(daemon):
    daemon.cli("sim", "unplug", "node00005")
    daemon.wait_for(lambda: "host_down" in kinds(history(daemon)))
    assert "away: node00005" in daemon.cli("job", "start", "short", "node0000[4-6]").stdout
    members = daemon.json("job", "show", "short")["members"]
    assert [each["server"] for each in members if each["port"] is None] == ["node00005"]
    daemon.wait_for(lambda: kinds(history(daemon, "--job", "short")) == ["host_down"])


def test_bad_questions_are_refused(daemon):
    for words, complaint in [(["--job", "7", "node00001"], "not both"), (["--job", "7"], "No job '7'"),
                             (["nobody"], "No server had the name 'nobody'"), ([""], "empty"),
                             (["--since", "soon"], "such as"), (["--since", "1m", "--until", "2m"], "after its end"),
                             (["node[5-1]"], "[5-1]")]:
        done = daemon.cli("history", *words, check=False)
        assert done.returncode == 2 and complaint in done.stderr, words
    assert "No server had the name login1." in history(daemon, "node00001", "login1")["summary"]


def test_a_slip_in_the_kind_of_event_is_no_clean_record(daemon):
    assert "Did you mean 'link_down'?" in refusal(daemon.cli("events", "--kind", "link_dwon", check=False))
    assert daemon.json("events", "--kind", "link_down")["events"] == []


def test_a_time_without_a_zone_is_in_the_users(daemon):
    daemon.cli("drain", "leaf001:5")
    events = daemon.json("events")["events"]
    last = datetime.fromisoformat(events[-1]["time"])
    local = last.astimezone(timezone(timedelta(hours=9))).strftime("%Y-%m-%d %H:%M:%S.%f")
    env = dict(os.environ, TZ="JST-9")
    exact = daemon.json("events", "--since", local, "--until", local, env=env)["events"]
    assert events[-1] in exact and {each["time"] for each in exact} == {events[-1]["time"]}
    assert daemon.json("events", "--until", "1h")["events"] == []
    assert history(daemon, "--since", local, env=env)["since"] == events[-1]["time"]


def test_the_remote_api_serves_it(lab):
    daemon = lab.start(Remote).wait_until_up()
    done = run(WEFT, "--server", daemon.url, "--ca-file", daemon.authority, "--token-file",
               daemon.folder / "read.token", "--json", "history", "gpu[01-02]", "--since", "2020-01-01T03:00+01:00",
               check=False)
    report = json.loads(done.stdout)
    assert report["since"] == "2020-01-01T02:00:00.000Z"
    assert "no_record" in kinds(report, "blind_spots") and done.returncode == 1


def test_a_standby_whose_master_has_died_does_not_vouch_for_the_time_since(lab):
    pair = Pair(lab)
    first = pair.start(0)
    master(first)
    second = pair.start(1, more="manager: {takeover_timeout: 60s}").wait_for_state("standby")
    first.cli("job", "start", "night", "node0000[4-7]")
    second.wait_for(lambda: second.cli("history", "--job", "night", check=False).returncode != 2, "the copy")
    first.process.send_signal(signal.SIGSTOP)
    second.wait_for(lambda: not second.status()["managers"][0]["answering"], "the silence")
    asked = datetime.now(timezone.utc) - timedelta(milliseconds=1)
    report = history(second, "--job", "night")
    first.kill()
    assert datetime.fromisoformat(report["until"]) >= asked and "no_master" in kinds(report, "blind_spots")


def test_the_record_survives_a_failover_and_reaches_a_manager_that_has_lost_its_own(lab):
    pair = Pair(lab)
    first = pair.start(0)
    master(first)
    second = pair.start(1)
    in_sync(first)
    first.cli("job", "start", "night", "node0000[4-7]")
    pair.fabric.cli("sim", "unplug", "leaf002:3")

    def told(daemon):
        return '"affected"' in daemon.cli("--json", "history", "--job", "night", check=False).stdout
    second.wait_for(lambda: told(second), "the copy")
    first.stop(signal.SIGKILL)
    master(second)
    pair.fabric.cli("sim", "unplug", "node00007")
    second.wait_for(lambda: "host_down" in kinds(history(second, "--job", "night")))
    second.cli("job", "end", "night")
    report = history(second, "--job", "night")
    assert kinds(report).count("link_down") == 1 and "no_master" in kinds(report, "blind_spots")

    (first.state_dir / "history.db").unlink()
    first.start()
    first.wait_for(lambda: told(first) and history(first, "--job", "night") == report, "the whole record")
