"""`weft job` and `weft score --job`, as a scheduler and its operator use them."""
import json

import pytest

from control import DEMO, call, refusal
from lab import WEFT, run
from remote import Remote

HOSTS = "gpu[01,03,06,08,10,13,15]"


@pytest.fixture(scope="module")
def daemon(module_lab):
    return module_lab.start(Remote).wait_until_up()


def balanced(daemon, job):
    daemon.wait_for(lambda: daemon.json("job", "show", job)["routes"] == "balanced")
    return daemon.json("job", "show", job)


def test_a_job_is_balanced_scored_and_leaves_the_tables_as_they_were(daemon):
    before = daemon.tool("dump_fts", "-n")
    imagined = daemon.json("score", "--job", HOSTS)
    assert daemon.json("job", "start", "42", HOSTS, "login9", "--expires", "2h")["unknown"] == ["login9"]
    job = balanced(daemon, "42")
    assert job["servers"] == HOSTS and job["moved_entries"] > 0 and daemon.tool("dump_fts", "-n") != before
    assert {member["server"] for member in job["members"]} == {f"gpu{n:02}" for n in (1, 3, 6, 8, 10, 13, 15)}
    assert HOSTS in daemon.cli("job", "list").stdout and "are balanced" in daemon.cli("job", "show", "42").stdout
    score = daemon.json("score", "--job", "42")
    assert score == {**imagined, "id": "42"} and score["after"]["ring"] >= score["before"]["ring"]
    assert "All-to-all" in daemon.cli("score", "--job", "42").stdout
    daemon.cli("verify")
    assert "has ended" in daemon.cli("job", "end", "42").stdout
    daemon.wait_for(lambda: daemon.tool("dump_fts", "-n") == before)
    assert "is not running" in daemon.cli("job", "end", "42").stdout
    assert call(daemon, "GET", "/v1/job?id=42")[0] == 404


@pytest.mark.parametrize("words, said", [
    (["job", "start", "a b", "gpu01"], "not a job's ID"),
    (["job", "start", "1", "gpx01"], "gpx01"),
    (["job", "start", "1", "gpu01", "--expires", "soon"], "such as 90m"),
    (["job", "start", "1", "gpu01", "--expires", "400d"], "within 365d"),
    (["job", "show", "nothing"], "There is no job"),
    (["score", "--job", "nothing"], "Name a running job"),
    (["score", "--job", "gpu01", "--checkpoint", "1TB"], "none of the other options")])
def test_bad_input_is_refused_with_its_cause(daemon, words, said):
    assert said in refusal(daemon.cli(*words, check=False))


def test_a_scheduler_needs_only_its_own_permission(daemon):
    assert daemon.request("POST", "/v1/job/start?id=7&hosts=gpu02,gpu09", "jobs")[0] == 200
    status, listed = daemon.request("GET", "/v1/jobs", "jobs")
    assert status == 200 and [(job["id"], job["by"]) for job in json.loads(listed)["jobs"]] == [("7", "jobs")]
    assert daemon.request("POST", "/v1/job/end?id=7", "jobs")[0] == 200


def test_a_job_on_rails_is_scored_without_a_daemon(lab):
    hosts = "gpu[0001,0002,0033-0035,0066]"
    score = json.loads(run(WEFT, "--json", "score", "--fabric", lab.fabric("rails 4"), "--job", hosts).stdout)
    assert (score["ports"], score["after"]["ring"]) == (48, 1)
    assert "would move" in run(WEFT, "score", "--fabric", DEMO, "--job", HOSTS).stdout


def test_answers_name_the_switch_that_could_not_be_written(lab):
    daemon = lab.weftd("--sim", DEMO).wait_until_up()
    assert "do not answer" not in daemon.cli("job", "start", "2", HOSTS).stdout
    daemon.cli("sim", "fault", "silent", "leaf3")
    daemon.cli("sweep", check=False)
    assert "keep the routes that they had: leaf3" in daemon.cli("job", "end", "2").stdout
    assert "do not answer: leaf3" in refusal(daemon.cli("quarantine", "pin", "leaf3:17", check=False))
