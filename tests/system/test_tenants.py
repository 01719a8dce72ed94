"""Tenants, servers and host lists, as an operator and a provisioning system use them."""
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from control import DEMO, refusal
from lab import ROOT, run
from remote import Remote, token
from test_manual import blocks, is_printed, shell
from test_replication import Pair, in_sync, master

APART = "partitions: {default: {limited: [ALL]}}\n"


@pytest.fixture
def daemon(lab):
    return lab.start(Remote, config=APART).wait_until_up()


def servers(daemon):
    return {tenant["name"]: tenant["servers"] for tenant in daemon.json("tenant", "list")["tenants"]}


def test_the_pages_examples_run(daemon):
    page = ROOT / "docs/tenants.md"
    examples = re.findall(r"^\$ (weft .*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.M)
    assert len(examples) > 5
    for command, shown in examples:
        output = shell(daemon, command)
        assert all(is_printed(line, output) for line in shown.splitlines()), output
    env = dict(os.environ, API=daemon.url, TOKEN=token("portal"), CURL_CA_BUNDLE=str(daemon.authority), no_proxy="*")
    run("sh", "-ec", blocks(page, "sh")[0], env=env)
    assert servers(daemon) == {"blue": "gpu[01-02]", "green": "gpu[09-10]"}
    daemon.cli("tenant", "delete", "blue")
    run("sh", "-ec", blocks(ROOT / "docs/ufm.md", "sh")[0], env=env)
    assert servers(daemon)["api_pkey_0x31a"] == "gpu01"


def strays(daemon):
    findings = daemon.json("doctor", check=False)["findings"]
    return {site["place"].split(":")[0]: site["evidence"] for finding in findings for site in finding["sites"]
            if finding["kind"] == "partition_mismatch"}


def test_a_server_with_a_rail_outside_its_tenant_is_found_and_unfit(daemon):
    def guid(adapter):
        return daemon.json("nodes", adapter)["nodes"][0]["guid"]
    for tenant, ports in [("blue", ["gpu01", guid("gpu02 mlx5_0"), guid("gpu03 mlx5_1")]),
                          ("red", ["gpu04", guid("gpu02 mlx5_1")])]:
        daemon.cli("tenant", "create", tenant)
        daemon.cli("tenant", "add", tenant, ",".join(ports))
        daemon.cli("tenant", "share", tenant, "storage1")
    assert strays(daemon) == {"gpu02 mlx5_1": "is not in the tenant blue, which has gpu02 mlx5_0:1, but in red",
                              "gpu03 mlx5_0": "is not in the tenant blue, which has gpu03 mlx5_1:1"}
    assert "weft tenant move" in daemon.cli("doctor", check=False).stdout
    done = daemon.cli("check", "--alone", "--parsable", "gpu[01-05],storage1", check=False)
    assert done.returncode == 1 and [line.split("|")[1] for line in done.stdout.splitlines()] == [
        "fit", "partition_mismatch", "partition_mismatch", "fit", "fit", "fit"]
    daemon.cli("tenant", "move", "blue", "gpu[02-03]")
    assert strays(daemon) == {}
    daemon.cli("check", "gpu[01-03]")


def test_an_adapter_that_is_left_out_of_tenants_as_a_rule_makes_no_server_unfit(daemon):
    for tenant, servers in [("blue", ["gpu01", "gpu02"]), ("red", ["gpu03"])]:
        daemon.cli("tenant", "create", tenant)
        for server in servers:
            daemon.cli("tenant", "add", tenant, daemon.json("nodes", f"{server} mlx5_0")["nodes"][0]["guid"])
    assert strays(daemon) == {}
    daemon.cli("check", "--alone", "gpu[01-03]")
    daemon.cli("tenant", "add", "red", "gpu04")
    assert list(strays(daemon)) == ["gpu03 mlx5_1"]


def test_the_first_tenant_needs_keys(lab):
    daemon = lab.weftd("--sim", DEMO).wait_until_up()
    assert "keys: {secret_file" in refusal(daemon.cli("tenant", "create", "blue", check=False))


def test_a_name_full_of_quotes_and_markup_stays_text_and_is_exported(daemon):
    name = "<b a='1'>\"x\";=,%s{}\\ &é"
    key = daemon.json("tenant", "create", name)["pkey"]
    port = daemon.json("tenant", "add", name, "gpu01", "0x0002c903deadbeef")["ports"][0]["port_guid"]
    # A kill may lose the last events, which are written behind.
    daemon.wait_for(lambda: name in daemon.cli("events").stdout, "the order's event")
    daemon.kill()
    daemon.start()
    assert servers(daemon.wait_until_up()) == {name: "gpu01,0x0002c903deadbeef"}
    for words in (["partitions"], ["tenant", "verify"]):
        assert name in daemon.cli(*words).stdout
    for bad in ("two\nlines", "\x1b[2J", "", "x" * 65, "0x10"):
        refusal(daemon.cli("tenant", "create", bad, check=False))
    daemon.cli("export", "opensm", daemon.folder / "out")
    exported = (daemon.folder / "out/partitions.conf").read_text()
    assert re.search(rf"^[\w-]+={key}, indx0, ipoib[^;]*{port}=full[^;]*0x0002c903deadbeef=full", exported, re.M)
    assert re.search(rf"^Default=0x7fff[^;]*{port}=limited", exported, re.M)


def test_verify_finds_a_partition_of_the_file_that_joins_tenants_and_a_silent_port(lab):
    config = "partitions: {default: {limited: [ALL]}, bridge: {pkey: 5, full: ['gpu[02,03]']}}"
    daemon = lab.start(Remote, config=config).wait_until_up()
    for name, hosts in (("blue", "gpu[01-02]"), ("red", "gpu03"), ("green", "gpu04")):
        daemon.cli("tenant", "create", name)
        daemon.cli("tenant", "add", name, hosts)
    blue, green, _ = daemon.json("tenant", "verify", check=False)["tenants"]
    assert [(each["kind"], each["nodes"]) for each in green["reaches"]] == [("manager", "admin1")]
    assert green["isolated"] and not blue["isolated"]
    assert ("other_tenant", "bridge", "gpu03") in [(each["kind"], each["partition"], each["nodes"])
                                                   for each in blue["reaches"]]
    daemon.cli("sim", "fault", "silent", "gpu04 mlx5_1")
    done = daemon.cli("tenant", "verify", "green", check=False)
    assert done.returncode == 1 and "gpu04 mlx5_1:1 could not be read" in done.stdout


def test_sixteen_clients_lose_and_cross_no_order(daemon):
    def provision(number):
        connection, server = daemon.connect(), f"gpu{number:02}"
        for step in range(4):
            for order in (f"create?name=t{number}-{step}", f"move?name=t{number}-{step}&hosts={server}"):
                status, text = daemon.request("POST", f"/v1/tenant/{order}", "portal", connection=connection)
                assert status == 200 and json.loads(text)["tenant"] == f"t{number}-{step}", text
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(provision, range(1, 17)))
    assert {name: hosts for name, hosts in servers(daemon).items() if hosts} == {
        f"t{number}-3": f"gpu{number:02}" for number in range(1, 17)}
    daemon.cli("tenant", "verify")


def test_a_standby_names_the_master_and_goes_on_where_it_died(lab):
    pair = Pair(lab)

    def start(index):
        return lab.weftd("--priority", 5 - index, on=pair.fabric, host=f"node0000{index}",
                         config=pair.config(index) + APART + "keys: {m_key: 0x77}")
    first = start(0)
    master(first)
    second = start(1).wait_for_state("standby")
    in_sync(second)
    in_sync(first)
    for name in ("blue", "red"):
        first.cli("tenant", "create", name)
    first.cli("tenant", "add", "blue", "node0000[2-4]")
    assert first.json("tenant", "move", "red", "node00004")["replicated"]
    assert "node00000" in refusal(second.cli("tenant", "move", "red", "node00003", check=False))
    first.kill()
    master(second)
    second.wait_for(lambda: second.cli("tenant", "move", "red", "node00003", check=False).returncode == 0, "a move")
    assert servers(second) == {"blue": "node00002", "red": "node[00003-00004]"}
    second.cli("tenant", "verify")


def test_commands_and_the_configuration_take_servers_and_host_lists(lab):
    config = ("partitions:\n  default: {limited: [ALL]}\n  list: {pkey: 1, full: ['gpu[01-03,16]*']}\n"
              "  set: {pkey: 2, full: ['gpu0[1-8] *']}\n  bare: {pkey: 3, full: ['gpu[15-18],storage1', 'nobody*']}\n")
    daemon = lab.weftd("--sim", DEMO, config=config).wait_until_up()
    report = daemon.json("partitions")
    assert [each["full"] for each in report["partitions"][1:]] == [8, 16, 5]
    missed = "In the partition bare, nothing on the fabric matches gpu[17-18], 'nobody*'."
    assert report["warnings"] == [missed] and missed in daemon.cli("reload").stdout
    daemon.wait_for_log(missed)

    assert len(daemon.json("nodes", "gpu[01-03],spine1")["nodes"]) == 7
    assert "gpu17" in refusal(daemon.cli("links", "gpu[16-17]", check=False))
    daemon.cli("what-if", "--without", "spine[1-2]")
    daemon.cli("drain", "leaf[1-2]:17")
    daemon.cli("port", "disable", "gpu[01,02]")
    status = daemon.status()
    assert (len(status["drained"]), len(status["disabled"])) == (2, 4)
    daemon.cli("port", "enable", "gpu[01,02]")
    assert not daemon.status()["disabled"]
    assert len(daemon.json("sim", "unplug", "gpu[05-06]")["cables"]) == 4
    daemon.config_file.write_text(config.replace("01-03", "03-01"))
    assert "weft.yaml:3" in refusal(daemon.cli("reload", check=False))
