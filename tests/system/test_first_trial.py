"""`weft preflight`, a takeover from OpenSM that Weft declines, and `weft support-bundle`."""
import json
import re
import stat
import tarfile

import pytest
import yaml

from control import DEMO, nvme_on_loopback
from lab import WEFT, run, shared

M_KEY, SM_KEY, SA_KEY = "5ec2e7a11ce5ca9e", "7e57ab1ec0ffee11", "0ddba11f00dfaced"


def preflight(daemon):
    done = daemon.cli("--json", "preflight", check=False)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["can_take_over"] else 1)
    return report


def ask(fabric, *words):
    return json.loads(run(WEFT, "--json", "--fabric", fabric, *words).stdout)


def kinds(remarks):
    return [remark["kind"] for remark in remarks]


def observer(lab, *arguments, **options):
    return lab.weftd("--observe", *arguments, **options).wait_for_state("observing")


def alarms(daemon):
    return {alarm["kind"]: alarm["message"] for alarm in daemon.status().get("alarms", [])}


def test_a_fabric_with_adaptive_routing_is_left_to_opensm_until_it_is_off(lab):
    fabric = lab.serve(DEMO)
    opensm = lab.opensm("-R", "updn", on=fabric, host="admin1").wait_until_up()
    fabric.cli("sim", "feature", "adaptive-routing")
    watcher = observer(lab, "--priority", "15", on=fabric, host="admin2")
    report = preflight(watcher)
    assert kinds(report["blockers"]) == ["adaptive_routing"] and "admin1" in report["master"]
    assert report["lids"] == report["pkeys"] == [] and report["switch_latency"]["nodes"] == 8
    assert "ar_mode 0" in watcher.cli("preflight", check=False).stdout
    assert not watcher.json("verify", check=False)["passed"] and alarms(watcher) == {}

    daemon = lab.weftd("--priority", "15", on=fabric, host="admin2").wait_for_state("standby")
    daemon.wait_for(lambda: "leaves the subnet to admin1" in str(alarms(daemon)), "the alarm")
    # OpenSM hands over at the end of a sweep, if it ever does.
    sweeps = opensm.log().count("SUBNET UP")
    fabric.cli("sim", "reboot", "gpu03 mlx5_0")
    opensm.wait_for(lambda: opensm.log().count("SUBNET UP") > sweeps, "another sweep")
    assert daemon.status()["state"] == "standby" and "STANDBY" not in opensm.log()

    fabric.cli("sim", "feature", "adaptive-routing", "--clear")
    assert preflight(watcher)["can_take_over"]
    daemon.cli("sweep")
    assert daemon.wait_until_up().status()["verdict"]["passed"]


def test_alone_on_such_a_fabric_weft_serves_and_claims_no_proof(lab):
    daemon = lab.weftd("--sim", DEMO).wait_until_up()
    assert "Start weftd with --observe" in daemon.cli("preflight", check=False).stderr
    daemon.cli("sim", "feature", "shield", "spine1")
    daemon.cli("sweep")
    daemon.wait_for(lambda: "unsupported_features" in alarms(daemon), "the alarm")
    assert "NOT PROVED: SHIELD is on in 1 switch (spine1)" in daemon.cli("status").stdout
    assert daemon.cli("verify", check=False).returncode == 1
    assert "shield_mode 0" in daemon.cli("doctor", check=False).stdout
    daemon.cli("sim", "reboot", "spine1")
    daemon.wait_for(lambda: not alarms(daemon) and daemon.status()["verdict"]["passed"], "the proof to hold again")


def test_preflight_lists_what_a_configuration_would_change(lab):
    daemon = observer(lab, "--sim", DEMO, config=f"""
        manager: {{lmc: 1, subnet_prefix: 0xfec0000000000001}}
        keys: {{m_key: 0x{M_KEY}}}
        partitions: {{default: {{full: [ALL]}}, blue: {{pkey: 0x10, full: [gpu01*]}}}}""")
    lid = int(re.search(r"LID (\d+)", daemon.cli("sim", "feature", "virtual-port", "gpu02 mlx5_0").stdout)[1])
    report = preflight(daemon)
    assert sorted(kinds(report["blockers"])) == ["lids", "subnet_prefix", "virtual_ports"]
    assert sum(change["lmc_after"] for change in report["lids"]) == daemon.status()["fabric"]["adapters"]
    assert report["m_keys"] == report["endpoints"]
    assert sorted((change["port"]["node"], *change["after"]) for change in report["pkeys"]) == [
        ("gpu01 mlx5_0", "0x8010", "0xffff"), ("gpu01 mlx5_1", "0x8010", "0xffff")]
    assert [(kept["lid"], kept["port"]["node"]) for kept in report["kept_lids"]] == [(lid, "gpu02 mlx5_0")]
    assert report["tables"]["blocks"] > 0 and M_KEY not in json.dumps(report)


def test_preflight_finds_an_m_key_that_it_lacks(lab):
    fabric = lab.serve(DEMO)
    lab.weftd(config=f"keys: {{m_key: 0x{M_KEY}}}", on=fabric, host="admin1").wait_until_up()
    assert kinds(preflight(observer(lab, on=fabric, host="admin2"))["blockers"]) == ["unknown_m_key"]
    report = preflight(observer(lab, config=f"keys: {{m_key: 0x{M_KEY}}}", on=fabric, host="admin2"))
    assert report["can_take_over"] and report["m_keys"] == report["tables"]["blocks"] == 0


def unpacked(daemon, folder, *flags):
    folder.mkdir()
    archive = folder / "bundle.tar.gz"
    daemon.cli("support-bundle", archive, *flags)
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600 and list(folder.iterdir()) == [archive]
    with tarfile.open(archive) as opened:
        opened.extractall(folder)
    return folder / "weft-support"


@pytest.fixture(scope="module")
def troubled(module_lab):
    """A master with every kind of key, a host that has left, and a switch that has stopped answering."""
    daemon = module_lab.weftd("--sim", DEMO, config=f"""
        # The password is hunter2
        manager: {{sm_key: 0x{SM_KEY}}}
        mad: {{timeout: 50ms, retries: 1}}
        keys: {{m_key: 0x{M_KEY}}}
        administration: {{key: 0x{SA_KEY}}}
        node_names: {{0x0002c90300a00040: bigdisk}}
        partitions: {{default: {{limited: [ALL]}}, acme: {{pkey: 0x10, full: [gpu01*, 0x0002c90300a00031]}}}}""")
    daemon.wait_until_up().cli("tenant", "create", "globex")
    daemon.cli("sim", "unplug", "gpu16 mlx5_0")
    daemon.cli("sim", "fault", "silent", "spine2")
    daemon.cli("sweep", check=False)
    daemon.wait_for(lambda: "silent_nodes" in alarms(daemon), "the alarm")
    return daemon


@pytest.mark.parametrize("flags", [[], ["--anonymize"]])
def test_a_bundle_has_all_that_a_report_needs_and_no_secret(lab, troubled, flags):
    bundle = unpacked(troubled, lab.folder / "bundle", *flags)
    assert sorted(file.name for file in bundle.iterdir()) == [
        "doctor.json", "events.json", "fabric.net", "failed-mads.pcap", "status.json", "tables.dump", "versions.txt",
        "weft.yaml"]
    everything = b"".join(file.read_bytes() for file in bundle.iterdir())
    for key in (M_KEY, SM_KEY, SA_KEY):
        for form in (key.lstrip("0").encode(), bytes.fromhex(key), str(int(key, 16)).encode(), b"hunter2"):
            assert form not in everything
    assert yaml.safe_load((bundle / "weft.yaml").read_text())["keys"] == {"m_key": "(secret)"}
    assert "silent_node" in kinds(json.loads((bundle / "doctor.json").read_text())["findings"])
    assert "host_down" in kinds(json.loads((bundle / "events.json").read_text())["events"])

    decoded = run("tshark", "-r", bundle / "failed-mads.pcap").stdout
    assert "SubnGet(PortInfo)" in decoded and "Malformed" not in decoded
    assert run(WEFT, "--fabric", bundle / "fabric.net", "verify", "--tables", bundle / "tables.dump").returncode == 0
    copy = lab.weftd("--sim", bundle / "fabric.net").wait_until_up().status()["fabric"]
    assert copy["links"] == troubled.status()["fabric"]["links"]

    named = re.findall(rb"gpu|leaf\d|spine\d|admin\d|storage\d|bigdisk|acme|globex|2c90300", everything)
    assert bool(named) != bool(flags), named
    if flags:
        pattern, guid = list(yaml.safe_load((bundle / "weft.yaml").read_text())["partitions"].values())[1]["full"]
        assert len(ask(bundle / "fabric.net", "nodes", pattern)["nodes"]) == 2
        assert f"({guid:x})" in (bundle / "fabric.net").read_text()


def test_a_secret_typed_in_the_wrong_place_reaches_neither_the_log_nor_a_bundle(lab):
    daemon = lab.weftd("--sim", DEMO).wait_until_up()
    for mistake in (f"keys: {{secret_file: {M_KEY * 2}}}", f"keys: {{m_key 0x{M_KEY}}}", f"keys: {{m_key=0x{M_KEY}}}",
                    f"keys: {{lease: 0x{SM_KEY}}}", f"keys: {{0x{SM_KEY}: 1}}", f"routing: {{engine: {M_KEY * 2}}}",
                    f"manager: {{priority: 0x{SM_KEY}}}", f"metrics: {M_KEY}", f"partitions_file: {SM_KEY * 2}"):
        daemon.config_file.write_text(mistake)
        assert f"weft.yaml:1: {mistake.split(':')[0]}" in daemon.cli("reload", check=False).stderr
    everything = b"".join(file.read_bytes() for file in unpacked(daemon, lab.folder / "bundle").iterdir())
    assert b"weft.yaml:1" in everything and M_KEY.encode() not in everything and SM_KEY.encode() not in everything
    assert M_KEY not in daemon.log() and SM_KEY not in daemon.log()


def test_an_anonymous_bundle_lacks_the_names_that_commands_gave(lab):
    daemon = lab.weftd("--sim", DEMO, config=f"keys: {{m_key: 0x{M_KEY}}}\n{nvme_on_loopback()}").wait_until_up()
    for command in ("tenant create umbrella", "tenant delete umbrella", "nvme zone create wonka",
                    "nvme add nqn.2026-01.com.hooli:vault --transport tcp --address 127.0.0.9"):
        daemon.cli(*command.split())
    daemon.wait_for(lambda: "hooli" in daemon.cli("events").stdout, "the last event")
    daemon.cli("maintenance", "begin", "gpu03", "--reason", "Initech: ask Milton")
    daemon.wait_for(lambda: "Milton" in daemon.cli("doctor", check=False).stdout, "the notice")
    bundle = unpacked(daemon, lab.folder / "bundle", "--anonymize")
    text = (bundle / "events.json").read_text() + (bundle / "doctor.json").read_text()
    assert "created the zone" in text and not re.search("umbrella|wonka|hooli|vault|Initech|Milton", text)


def test_a_bundle_replaces_no_file_unasked_and_needs_no_fabric(lab):
    daemon = lab.weftd("--no-sm", config=nvme_on_loopback())
    daemon.wait_for_state("off")
    archive = lab.folder / "bundle.tar.gz"
    assert "lacks the fabric" in daemon.cli("support-bundle", archive).stdout
    assert daemon.cli("support-bundle", archive, check=False).returncode == 2
    daemon.cli("support-bundle", archive, "--force", "--anonymize")
    assert "No such file" in daemon.cli("support-bundle", lab.folder / "none/bundle", check=False).stderr


def test_a_real_cluster_routes_alike_under_other_names(lab):
    original = shared("fabrics/ndr-pod.net")
    bundle = unpacked(lab.weftd("--sim", original).wait_until_up(), lab.folder / "bundle", "--anonymize")
    assert not re.search(r"IBLEAF|2c5eab|e09d73", (bundle / "fabric.net").read_text(), re.I)
    scores = [ask(file, "score") for file in (original, bundle / "fabric.net")]
    assert len({(score["hosts"], score["load_bound"], score["rails"]) for score in scores}) == 1
    # Hosts are routed in the order of their names, and a name that stays may sort elsewhere among those that change.
    assert scores[1]["max_link_load"] == pytest.approx(scores[0]["max_link_load"], rel=0.02)
