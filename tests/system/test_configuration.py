"""The configuration file: strictness, limits, and reloading."""
import json
import shutil
import signal

import pytest

from control import DEMO, refusal
from lab import ROOT, WEFT, WEFTD, run

SECRET = "0x5ec2e75ec2e7"
TENANTS = """
partitions:
  default: {limited: [ALL]}
  red: {pkey: 0x10, full: ["gpu0*"]}
  blue: {pkey: 0x20, full: ["gpu1*"]}
"""


def check(path):
    return run(WEFTD, "--check-config", "--config", path, check=False)


@pytest.mark.parametrize("example", sorted((ROOT / "etc").glob("*.yaml")), ids=lambda path: path.name)
def test_the_examples_are_valid(example):
    assert check(example).stdout == f"{example} is valid.\n"


@pytest.mark.parametrize("text, line, advice", [
    ("# Ours\nmanager:\n  prioirty: 3\n", 3, "Did you mean 'priority'?"),
    ("Routing: {}\n", 1, "Did you mean 'routing'?"),
    ("manager:\n  colour: red\n", 2, "The keys here are: priority"),
    ("manager:\n  priority: 16\n", 2, "from 0 to 15"),
    ("manager:\n  sweep_interval: 10\n", 2, "with its unit"),
    ("manager:\n  priority:3\n", 1, "Put a blank after 'priority:'"),
    ("manager:\n\tpriority: 3\n", 2, "Use spaces"),
    ("manager:\n\xa0 priority: 3\n", 2, "no-break space"),
    ("manager: {}\nlog: {}\nmanager: {}\n", 3, "already given on line 1"),
    ("log: {}\n---\nweb: 80\n", 3, "second document"),
    ("roles:\n  storage: [*io]\n", 2, "needs quotes"),
    ("routing:\n  engine: fattree\n", 2, "The engines are: auto"),
    ("routing:\n  engine: plugin\n", 2, "routing.plugin"),
    ("node_name_map: absent.map\n", 1, "absent.map does not exist"),
    ("control:\n  group: no-such-group\n", 2, "Create it first"),
    ("manager: &self\n  <<: *self\n", 2, "Write the values out"),
    ("manager:\n  <<: 3\n", 2, "alias of a mapping"),
    ("roles:\n  storage:\n  - 2:c903:a0:31\n", 3, "expected a GUID"),
    (f"keys:\n  m_key: {SECRET}g\n", 2, "64 bits"),
    (f"keys:\n  lease: 5s\n  ? m_key:{SECRET}\n", 3, "Put a blank"),
])
def test_a_mistake_gets_its_line_and_a_remedy(tmp_path, text, line, advice):
    (tmp_path / "weft.yaml").write_text(text)
    message = refusal(check(tmp_path / "weft.yaml"))
    assert f"weft.yaml:{line}: " in message and advice in message and SECRET not in message


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_files_are_read_however_they_were_saved(tmp_path, encoding, newline):
    for name, text in [("names.map", '# GUID  name\n\n0002:C903:00B0:0010\t"Räck 1"\n'),
                       ("weft.yaml", "node_name_map: names.map\nnode_names:\n  0x2c90300b00020: Räck 2\n")]:
        (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
    rows = run(WEFT, "--fabric", DEMO, "--config", tmp_path / "weft.yaml", "nodes", "R*").stdout.splitlines()
    assert [row[:6] for row in rows[1:]] == ["Räck 1", "Räck 2"]


@pytest.mark.parametrize("name", ["names.map", "weft.yaml"])
def test_a_name_in_latin_1_is_refused_and_not_garbled(tmp_path, name):
    for each, text in [("names.map", '# GUID  name\n0x0002c90300b00010 "Räck 1"\n'),
                       ("weft.yaml", "node_name_map: names.map\nnode_names: {0x2c90300b00020: Räck 2}\n")]:
        (tmp_path / each).write_text(text, encoding="latin-1" if each == name else "utf-8")
    done = run(WEFT, "--fabric", DEMO, "--config", tmp_path / "weft.yaml", "nodes", check=False)
    assert done.returncode != 0 and f"{name}:2: this line is not UTF-8" in done.stderr and "iconv" in done.stderr


@pytest.mark.parametrize("text", [
    "roles: {storage: 0x0002c90300a00030}",
    "roles: {storage: 2C90300A00030}",
    "roles: {storage: '0002:c903:00a0:0030'}",
    "roles: {<<: [{storage: storage1*}, {storage: gpu*}]}",
])
def test_one_node_is_picked_however_that_is_written(tmp_path, text):
    (tmp_path / "weft.yaml").write_text(text)
    nodes = json.loads(run(WEFT, "--json", "--fabric", DEMO, "--config", tmp_path / "weft.yaml", "nodes").stdout)
    assert [node["name"].split()[0] for node in nodes["nodes"] if node["role"] == "storage"] == ["storage1"]


def test_a_reload_shows_the_difference_and_applies_it(lab):
    daemon = lab.weftd("--sim", DEMO, "--priority", 3).wait_until_up()
    daemon.config_file.write_text(f"{TENANTS}manager: {{priority: 9, sm_key: {SECRET}}}\ncontrol: {{group: root}}\n")
    preview = daemon.json("reload", "--dry-run")
    effects = {change["key"]: change["effect"] for change in preview["changes"]}
    assert (effects["partitions.red.pkey"], effects["manager.priority"], effects["control.group"]) == (
        "immediate", "overridden", "needs_restart")
    assert not preview["applied"] and daemon.json("path", "gpu01", "gpu16")["reachable"]

    shown = daemon.cli("reload").stdout
    assert "--priority overrides it" in shown and "needs a restart" in shown
    daemon.wait_for(lambda: daemon.cli("path", "gpu01", "gpu16", check=False).returncode == 1, "the partitions")
    assert daemon.json("path", "gpu01", "gpu02")["partition"] == "red"
    assert daemon.status()["priority"] == 3
    assert [change["key"] for change in daemon.json("reload")["changes"]] == ["control.group"]
    assert SECRET[2:] not in str(preview) + shown + daemon.log() + daemon.cli("events").stdout


def test_a_bad_file_keeps_the_last_good_policy(lab):
    daemon = lab.weftd("--sim", DEMO, config=TENANTS).wait_until_up()
    # Three are half written. The last parses, and fails only when it is applied.
    for text, cause in [("", "is empty"), ("# Ours\n", "only comments"), (TENANTS[:-10], "not valid YAML"),
                        ("log: {destination: weft.yaml/log}", "log.destination")]:
        daemon.config_file.write_text(text)
        assert cause in refusal(daemon.cli("reload", check=False))
        assert cause in daemon.cli("status").stdout
        daemon.cli("sweep")
        assert daemon.cli("path", "gpu01", "gpu16", check=False).returncode == 1

    daemon.config_file.write_text("routing: {engine: updn}")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for(lambda: daemon.status()["engine"] == "updn", "the new engine")
    assert daemon.status()["alarms"] == [] and daemon.json("path", "gpu01", "gpu16")["reachable"]


def refused_start(fabric, daemon, *options):
    command, _ = fabric.launch([WEFTD, "--state-dir", daemon.state_dir, "--once", *options])
    return refusal(run(*command, check=False))


def test_a_start_without_settings_does_not_open_the_partitions(lab):
    fabric = lab.serve(DEMO)
    daemon = lab.weftd(on=fabric, config=TENANTS).wait_until_up()
    daemon.stop()
    daemon.config_file.write_text("# Ours\n")
    for options in ([], ["--config", daemon.config_file]):
        assert "write {} in that file" in refused_start(fabric, daemon, *options)
    daemon.config_file.write_text("{}")
    daemon.start()
    assert daemon.wait_until_up().json("path", "gpu01", "gpu16")["reachable"]


def test_a_start_with_an_emptied_partitions_file_does_not_open_the_partitions(lab):
    fabric, rules = lab.serve(DEMO), lab.folder / "partitions.conf"
    rules.write_text("Default=0x7fff : ALL=limited ;")
    daemon = lab.weftd(on=fabric, config=f"partitions_file: {rules}").wait_until_up()
    daemon.stop()
    rules.write_text("")
    run(*fabric.launch([WEFTD, "--state-dir", daemon.state_dir, "--once", "--observe", "--config",
                        daemon.config_file])[0])
    assert "partitions.conf is empty now" in refused_start(fabric, daemon, "--config", daemon.config_file)


def test_a_partitions_file_that_was_always_empty_holds_up_no_start(lab):
    fabric, rules = lab.serve(DEMO), lab.folder / "partitions.conf"
    rules.write_text("# None yet\n")
    daemon = lab.weftd(on=fabric, config=f"partitions_file: {rules}{TENANTS}").wait_until_up()
    daemon.stop()
    daemon.config_file.write_text(f"partitions_file: {rules}")
    daemon.start()
    assert daemon.wait_until_up().json("path", "gpu01", "gpu16")["reachable"]


def test_a_start_without_settings_is_refused_on_a_folder_in_format_1_too(lab):
    fabric = lab.serve(lab.fabric("tree2 4"))
    daemon = lab.weftd(on=fabric).wait_until_up()
    daemon.stop()
    shutil.rmtree(daemon.state_dir)
    shutil.copytree(ROOT / "tests/system/stored/format-1", daemon.state_dir)
    assert "write {} in that file" in refused_start(fabric, daemon)
    daemon.config_file.write_text("{}")
    daemon.start()
    daemon.wait_for_state("master")


def test_a_reload_notices_a_change_in_a_file_that_is_named(lab):
    names = lab.folder / "names.map"
    names.write_text('0x0002c90300b00010 "old"\n')
    daemon = lab.weftd("--sim", DEMO, config=f"node_name_map: {names}").wait_until_up()
    names.write_text('0x0002c90300b00010 "new"\n')
    assert "its contents changed" in daemon.cli("reload").stdout
    daemon.wait_for(lambda: daemon.json("nodes", "0x0002c90300b00010")["nodes"][0]["name"] == "new", "the new name")
