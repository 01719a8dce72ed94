"""From OpenSM to Weft and back."""
import json
import os
import re

import pytest
import yaml

from lab import WEFT, WEFTD, run, shared, wait_for
from stock_tools import FORWARDING_TABLE, PKEY_TABLE, Tapped, hosts_in, is_master, lids, pkeys


def import_opensm(lab, source, *words, **options):
    return run(WEFT, "--state-dir", lab.folder / "state", "import", "opensm", source, *words,
               env={"OSM_CACHE_DIR": str(lab.folder / "no-cache")}, **options)


def opensm_on_export(lab, on, *arguments, host=None):
    """As `weft export opensm` says to start it."""
    back = lab.folder / "back"
    command, env = on.launch(["opensm", "--config", back / "opensm.conf", "-f", "stdout", "-d", 2, *arguments], host)
    return lab.program(*command, env=dict(env, OSM_CACHE_DIR=str(back), OSM_TMP_DIR=str(lab.folder)))


def ready(daemon, state):
    daemon.wait_for(lambda: (now := daemon.status()).get("state") == state and now["ready"] and not now["busy"], state)
    return daemon


def test_weft_observes_imports_and_takes_over_and_opensm_takes_it_back(lab):
    topology, etc = lab.fabric("tree3 4"), lab.folder / "etc"
    hosts, fabric = hosts_in(topology), lab.ibsim(topology)
    etc.mkdir()
    (etc / "partitions.conf").write_text(
        f"Default=0x7fff, ipoib : ALL=full ;\nblue=0x10, ipoib : {hosts[2].guid}=full, {hosts[3].guid} ;\n")
    (etc / "opensm.conf").write_text(
        f"sm_priority 5\nrouting_engine ftree\nsm_key 0x1234\npartition_config_file {etc}/partitions.conf\n")
    opensm = lab.opensm("-F", etc / "opensm.conf", on=fabric).wait_until_up()
    before = lids(fabric)
    keys = {host.guid: pkeys(fabric, before[host.guid]) for host in hosts[:5]}
    assert keys[hosts[3].guid] == [0xFFFF, 0x0010]
    away = hosts[-1]
    wait_for(lambda: away.guid in (opensm.folder / "guid2lid").read_text(), "OpenSM's guid2lid")
    fabric.console(f'Unlink "{away.id}"')
    present = {guid: lid for guid, lid in before.items() if guid != away.guid}
    wait_for(lambda: lids(fabric) == present, "the host to go")

    # Weft watches, counters included.
    watching = Tapped(fabric, "observer")
    daemon = ready(lab.weftd("--observe", "--metrics", "127.0.0.1:0", on=watching, host=hosts[1].id), "observing")
    daemon.cli("sweep")
    daemon.cli("verify")
    daemon.cli("score")
    assert daemon.cli("drain", "core00-000", check=False).returncode == 2
    daemon.cli("import", "opensm", etc, "--cache", opensm.folder, "--output", lab.folder / "weft.yaml")
    assert daemon.stop() == 0
    assert watching.sets() == []

    # Weft stands by, and OpenSM hands over when it is outranked.
    managing = Tapped(fabric, "manager")
    command, daemon.env = managing.launch([WEFTD, "--state-dir", daemon.state_dir, "--config", lab.folder / "weft.yaml",
                                           "--priority", "6", "--metrics", "off"], hosts[1].id)
    daemon.command = list(map(str, command))
    daemon.start()
    ready(daemon, "master")
    assert is_master(fabric, hosts[1])
    opensm.stop()
    assert lids(fabric) == present
    assert managing.sets() and managing.state_changes() == []
    assert managing.count(PKEY_TABLE) == 0 and managing.count(FORWARDING_TABLE) == 0
    assert daemon.status()["routes_adopted"]

    # The way back. Only the files can know the LID of the host that is away.
    daemon.cli("export", "opensm", lab.folder / "back")
    returning = Tapped(fabric, "opensm")
    # It must not outrank Weft here: ibsim drops the answer to the trap that it would send, and it waits for ever.
    opensm = opensm_on_export(lab, returning)
    daemon.wait_for(lambda: [each["state"] for each in daemon.status()["managers"]] == ["standby"], "OpenSM")
    opensm.wait_for_log("Entering STANDBY state")

    def handed_over():
        # An OpenSM that has only just begun to stand by may accept a handover and ignore it. Weft then carries on.
        if daemon.status()["state"] == "master":
            daemon.cli("handover", check=False)
        return "SUBNET UP" in opensm.log()
    opensm.wait_for(handed_over, "OpenSM to take over")
    daemon.wait_for_state("standby")
    assert is_master(fabric, hosts[0])
    assert returning.sets() and returning.state_changes() == []
    assert {guid: pkeys(fabric, before[guid]) for guid in keys} == keys
    assert f"{away.guid} {before[away.guid]:#06x}" in (lab.folder / "back/guid2lid").read_text()
    fabric.console(f'ReLink "{away.id}"')
    wait_for(lambda: lids(fabric) == before, "the host to have its LID again")


@pytest.mark.parametrize("shape", ["torus 5 3 2", "selene"])
def test_an_observer_shows_the_credit_loop_in_opensms_default_routes(lab, shape):
    fabric = lab.ibsim(shared("fabrics/selene-compute.net") if shape == "selene" else lab.fabric(shape))
    lab.opensm("--once", "--maxsmps", 64, on=fabric).process.wait(240)
    tap = Tapped(fabric, "observer")
    observer = lab.weftd("--observe", on=tap)
    observer.wait_for(lambda: observer.status().get("ready"), "the first sweep", 240)
    verdict = observer.cli("--json", "verify", check=False)
    assert verdict.returncode == 1 and json.loads(verdict.stdout)["credit_loop"]
    assert tap.sets() == []


def test_keys_go_from_opensm_to_weft_and_back(lab):
    topology, conf = lab.fabric("tree2 4"), lab.folder / "opensm.conf"
    fabric = lab.serve(topology)
    conf.write_text("m_key 0xabcdef\nm_key_protection_level 2\n")
    opensm = lab.opensm("-F", conf, "--once", on=fabric)
    assert opensm.process.wait(60) == 0

    # The configuration has another key, so only the imported ones can let Weft in.
    daemon = lab.weftd(on=fabric, config="keys: {m_key: 0x777, protection_level: 2}\nmad: {timeout: 25ms}\n")
    daemon.wait_for_log("M_Key")
    daemon.stop()
    assert "14 keys" in daemon.cli("import", "opensm", conf, "--cache", opensm.folder).stderr
    daemon.start()
    daemon.wait_for(lambda: ready(daemon, "master").status()["fabric"]["adapters"] == 8, "every host")
    daemon.cli("export", "opensm", lab.folder / "back")
    opensm_on_export(lab, fabric, "--priority", 7, host="node00001").wait_for_log("SUBNET UP")
    daemon.wait_for_state("standby")
    assert fabric.tool("ibnetdiscover", "-y", "0x777", "-H").count("node0") == 8


@pytest.mark.parametrize("heir", ["opensm", "weftd"])
def test_a_key_for_each_port_passes_through_opensms_files(lab, heir):
    fabric, secret = lab.serve(lab.fabric("tree2 4")), lab.folder / "m_key.secret"
    secret.touch(0o600)
    secret.write_text("a secret that the heir is not told\n")
    hasty = "mad: {timeout: 25ms, retries: 1}\n"
    daemon = lab.weftd(on=fabric, config=f"keys: {{secret_file: {secret}, protection_level: 2, lease: 0}}\n")
    assert "keys.previous" in ready(daemon, "master").cli("export", "opensm", lab.folder / "back").stderr
    [key] = re.findall(r"^m_key (\w+)$", (lab.folder / "back/opensm.conf").read_text(), re.M)
    daemon.stop()
    if heir == "opensm":
        opensm_on_export(lab, fabric)
    else:
        (daemon.state_dir / "ledger.db").unlink()
        daemon.config_file.write_text(daemon.cli("import", "opensm", lab.folder / "back").stdout + hasty)
        daemon.start()

    def hosts_seen(*options):
        return fabric.tool("ibnetdiscover", "-t", 20, "-H", *options, check=False).count("node0")
    wait_for(lambda: hosts_seen("-y", key) == 8, "one key on all ports")
    assert hosts_seen() == 0


def test_a_shared_server_keeps_its_first_key_under_opensm(lab):
    topology = lab.fabric("tree2 4")
    hosts, daemon = hosts_in(topology), ready(lab.weftd("--sim", topology, config="keys: {m_key: 0x77}"), "master")
    for words in ("create blue --pkey 0x100", "add blue node00001", "share blue node00002"):
        daemon.cli("tenant", *words.split())
    daemon.cli("quarantine", "pin", "leaf002:3")
    done = daemon.cli("export", "opensm", lab.folder / "back")
    assert "quarantined links" in done.stdout + done.stderr
    fabric = lab.serve(topology)
    opensm_on_export(lab, fabric).wait_for_log("SUBNET UP")
    lid = lids(fabric)
    assert [pkeys(fabric, lid[host.guid]) for host in hosts[1:3]] == [[0x8100, 0x7FFF], [0xFFFF, 0x8100]]


def test_partitions_without_members_do_not_make_opensm_drop_the_others(lab):
    topology = lab.fabric("tree2 4")
    hosts, daemon = hosts_in(topology), ready(lab.weftd("--sim", topology, config="""\
keys: {m_key: 0x77}
partitions:
  default: {limited: [ALL]}
  bare: {pkey: 0x10, full: ["nobody*"], groups: [{mgid: "ff12::1", q_key: 7}]}
"""), "master")
    for words in ("create empty --pkey 0x100", "create hosted --pkey 0x101", "share hosted node00002",
                  "create blue --pkey 0x102", "add blue node00001"):
        daemon.cli("tenant", *words.split())
    daemon.cli("export", "opensm", lab.folder / "back")
    fabric = lab.serve(topology)
    opensm = opensm_on_export(lab, fabric)
    opensm.wait_for_log("SUBNET UP")
    lid = lids(fabric)
    assert [pkeys(fabric, lid[host.guid]) for host in hosts[1:4]] == [[0x8102, 0x7FFF], [0x7FFF, 0x8101], [0x7FFF]]
    assert "PARSE" not in opensm.log()
    assert "partitions" in import_opensm(lab, lab.folder / "back", "--dry-run").stdout


def test_a_manager_that_has_lost_its_link_can_still_export(lab):
    daemon = lab.weftd("--sim", lab.fabric("tree2 4")).wait_until_up()
    daemon.cli("sim", "unplug", "node00000")
    daemon.wait_for(lambda: daemon.status()["state"] == "discovering", "the loss of the link")
    daemon.cli("export", "opensm", lab.folder / "back")
    assert (lab.folder / "back/guid2lid").read_text()


def test_opensm_gives_the_same_keys_and_levels_from_an_export(lab):
    topology = lab.fabric("tree2 4")
    hosts = hosts_in(topology)
    daemon = ready(lab.weftd("--sim", topology, config="""\
roles: {storage: ["node00007*"]}
partitions:
  default: {full: ["node0000[1-3]*"], ipoib: {mtu: 4096}}
  "a; b": {pkey: 0x10, full: [role:storage], limited: [ALL_CAS], groups: [{mgid: "ff12::1", q_key: 7}]}
  first: {pkey: 0x20, full: ["node0000[045]*"], first_slot: true, ipoib: false, sl: 5}
qos:
  classes:
    storage: {share: 30, match: [{role: storage}, {service: nvme, order: 1}]}
    other: {share: 10, sl: 5, match: {from: ["node00001*"], to: ["node00002*"]}}
"""), "master")
    daemon.cli("export", "opensm", lab.folder / "back")
    fabric = lab.serve(topology)
    opensm_on_export(lab, fabric).wait_for_log("SUBNET UP")
    lid = lids(daemon)

    def seen(on):
        def level(a, b, *more):
            said = on.tool("saquery", "PR", "--slid", lid[hosts[a].guid], "--dlid", lid[hosts[b].guid], *more,
                           host=f"node0000{a}")
            return re.findall(r"\bsl\.+(\w+)", said)[0]
        levels = [level(1, 2), level(2, 1), level(6, 7), level(4, 5, "--pkey", "0x8020"),
                  level(2, 3, "--service_id", "0x1061144")]
        groups = sorted(re.findall(r"MGID\.+(\S+)\s+Mlid\S+\s+Mtu\.+(\w+)", on.tool("saquery", "-g")))
        return lids(on), [pkeys(on, lid[host.guid]) for host in hosts], levels, groups

    ours = seen(daemon)
    assert ours[2] == ["0x5", "0x0", "0x1", "0x5", "0x1"] and len(ours[3]) == 3
    theirs = seen(fabric)
    assert [sorted(table) for table in theirs[1]] == [sorted(table) for table in ours[1]]
    assert (theirs[0], theirs[1][4][0], *theirs[2:]) == (ours[0], 0x8020, *ours[2:])


def test_the_file_engine_keeps_the_tables_that_opensm_dumped(lab):
    fabric = lab.ibsim(lab.fabric("tree2 4"))
    opensm = lab.opensm("--once", "-R", "ftree", "-D", "0x43", on=fabric)
    assert opensm.process.wait(60) == 0
    (opensm.folder / "opensm.conf").write_text("routing_engine file\nlfts_file opensm-lfts.dump\n")
    imported, tap = import_opensm(lab, opensm.folder, "--dry-run"), Tapped(fabric, "weft")
    assert "warning" not in imported.stderr
    assert ready(lab.weftd(on=tap, config=imported.stdout), "master").status()["engine"] == "file"
    assert tap.count(FORWARDING_TABLE) == 0


def test_opensms_own_defaults_import_without_a_word(lab):
    run("opensm", "-F", "/dev/null", "--create-config", lab.folder / "opensm.conf")
    done = import_opensm(lab, lab.folder)
    assert (yaml.safe_load(done.stdout), done.stderr) == ({}, "")
    assert not (lab.folder / "state").exists()


@pytest.mark.parametrize("name, warned", [
    ("upstream-opensm.conf", {"perfmgr"}),
    ("nvidia-opensm.conf", {"routing_engine", "root_guid_file", "virt_enabled", "sharp_enabled", "max_op_vls", "qos",
                            "consolidate_ipv6_snm_req"}),
    ("partitions.conf", set())])
def test_real_configurations_import_and_pass_the_check(lab, name, warned):
    done = import_opensm(lab, shared(f"configs/{name}"))
    assert set(re.findall(r":\d+: (\w+):", done.stderr)) == warned and done.stderr.count("\n") == len(warned)
    (lab.folder / "weft.yaml").write_text(done.stdout)
    run(WEFTD, "--check-config", "--config", lab.folder / "weft.yaml")
    assert len(yaml.safe_load(done.stdout)["partitions"]) == 5


def test_an_import_replaces_no_file_shows_no_key_and_has_a_dry_run(lab):
    (lab.folder / "opensm.conf").write_text("m_key 0x5ec2e7\n")
    (lab.folder / "guid2lid").write_text("0x0000000000000101 0x0007 0x0007\n\n")
    output = lab.folder / "weft.yaml"
    assert "--output" in import_opensm(lab, lab.folder, "--json", check=False).stderr
    done = import_opensm(lab, lab.folder, "--json", "--dry-run", "-o", output)
    assert json.loads(done.stdout)["lids"] == 1 and "5ec2e7" not in done.stdout + done.stderr
    assert "5ec2e7" in output.read_text() and output.stat().st_mode & 0o077 == 0
    assert "--force" in import_opensm(lab, lab.folder, "-o", output, check=False).stderr
    assert not (lab.folder / "state").exists()
    import_opensm(lab, lab.folder)
    exported = run(WEFT, "--state-dir", lab.folder / "state", "export", "opensm", cwd=lab.folder)
    assert "Only LIDs and keys" in exported.stderr
    assert (lab.folder / "opensm/guid2lid").read_text() == (lab.folder / "guid2lid").read_text()


def test_even_a_forced_import_replaces_only_an_ordinary_file(lab):
    (lab.folder / "opensm.conf").write_text("lmc 1\n")
    os.mkfifo(pipe := lab.folder / "pipe")
    assert "not an ordinary file" in import_opensm(lab, lab.folder, "--force", "-o", pipe, check=False).stderr
    assert pipe.is_fifo()
    assert "lmc: 1" in import_opensm(lab, lab.folder, "-o", "-", cwd=lab.folder).stdout
