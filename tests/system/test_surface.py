"""What a release has made public keeps working. stored/surface/ lists it, and no line there may be changed or removed.

New names pass. Before a release, run this with WEFT_RECORD_SURFACE=1 to add them to the lists; it then also names the
keys of the configuration that settings.yaml lacks.
"""
import base64
import json
import os
import re
import shutil
import time
import zlib

import pytest

import openapi
from control import DEMO, call, nvme_on_loopback
from lab import ROOT, WEFT, WEFTD, run
from monitoring import LABEL, Watched
from remote import identity
from test_metrics import documented_metrics
from test_replication import Pair

STORED = ROOT / "tests/system/stored/surface"
RECORDING = "WEFT_RECORD_SURFACE" in os.environ
FILES = [path.read_text() for path in ROOT.glob("[acdhofs]*/**/*") if path.suffix in (".cpp", ".h")]
NQN = "nqn.2026-01.org.example"


def stored(kind):
    return set((STORED / f"{kind}.txt").read_text().splitlines())


def assert_nothing_is_lost(kind, names):
    if RECORDING:
        (STORED / f"{kind}.txt").write_text("".join(f"{name}\n" for name in sorted(stored(kind) | names)))
    assert stored(kind) and stored(kind) - names == set(), "these were released, and must keep working"


@pytest.fixture(scope="module")
def daemon(module_lab):
    """A master with something in most lists of its replies."""
    config = (ROOT / "etc/storage-apart.yaml").read_text() + nvme_on_loopback().replace(
        "{listen", f"{{hosts: [{{nqn: '{NQN}:h'}}], zones: {{z: {{hosts: '{NQN}:h', subsystems: '{NQN}:a'}}}}, listen")
    master = module_lab.start(Watched, "--sim", DEMO, "--priority", 9, telemetry="detail: full", config=config).polled()
    module_lab.weftd(on=master, host="admin2").wait_for_state("standby")
    for words in (f"nvme add {NQN}:a -t tcp -a 192.0.2.1", f"nvme add {NQN}:b -t rdma -a 192.0.2.1", "drain leaf1:17",
                  "nvme add --referral -t tcp -a 192.0.2.2",
                  "port disable leaf2:17", "sim traffic incast --background", "sim fault errors leaf3:17",
                  "sim unplug leaf4:17"):
        master.cli(*words.split())
    return master


def test_commands_options_and_their_choices():
    listed = re.findall(r"^  (\w[\w -]*?)  ", run(WEFT, "--help").stdout, re.M)
    names = set()
    for name, command in [("weftd", [WEFTD]), *((f"weft {name}", [WEFT, *name.split()]) for name in listed)]:
        names.add(name)
        for form, meaning in re.findall(r"^  (\S.*?)  +(.*)", run(*command, "--help").stdout, re.M):
            options = re.findall(r"(?:^| )(--?[\w-]+)", form)
            names |= {f"{name} {option}" for option in options}
            for choices in re.findall(r"One of: (.*)", meaning):
                names |= {" ".join([name, *options[-1:], choice]) for choice in choices.split(", ")}
    assert_nothing_is_lost("commands", names)


def test_configuration_keys(tmp_path):
    text = (STORED / "settings.yaml").read_text()
    keys = {f"key{n}": bytes([n] * 32) + zlib.crc32(bytes([n] * 32)).to_bytes(4, "little") for n in (1, 2)}
    files = {"empty": "", "secret": "s" * 64, "tables": run(WEFT, "--fabric", DEMO, "route", "-o", "-").stdout,
             **{name: f"DHHC-1:00:{base64.b64encode(key).decode()}:" for name, key in keys.items()},
             "psk": f"NVMeTLSkey-1:01:{base64.b64encode(keys['key1']).decode()}:"}
    identity(tmp_path, "api")
    for name, contents in files.items():
        (tmp_path / name).write_text(contents)
        (tmp_path / name).chmod(0o600)
    for document in text.split("---\n"):
        (tmp_path / "weft.yaml").write_text(document)
        run(WEFTD, "--check-config", "--config", tmp_path / "weft.yaml")
    if RECORDING:
        parsers = "".join(file for file in FILES if "ConfigNode" in file)
        known = set(re.findall(r'"(\w+)"', " ".join(re.findall(r"\.allow\(\s*\{(.*?)\}\)", parsers, re.S))))
        assert known and known - set(re.findall(r"(\w+):", text)) == set(), "add them to settings.yaml"


def test_routes(daemon):
    # A method that no route takes is told the right one, and does nothing.
    replies = {path: call(daemon, "PUT", path) for path in openapi.DOCUMENT["paths"]}
    assert_nothing_is_lost("routes", {f"{re.search('GET|POST', body['error'])[0]} {path}"
                                      for path, (status, body) in replies.items() if status == 405})


def fields_of(schema, path):
    if "$ref" in schema:
        return fields_of(openapi.SCHEMAS[schema["$ref"].rpartition("/")[2]], path)
    named = [(f"{path}.{key}", part) for key, part in schema.get("properties", {}).items()]
    inner = [(path, part) for part in schema.get("anyOf", [])] + [(f"{path}[]", schema.get("items"))]
    return {name for name, _ in named}.union(*(fields_of(part, name) for name, part in named + inner if part))


def test_fields_of_every_reply():
    """test_manual.py holds the schemas to the replies. Those for the map may change with it."""
    replies = {f"{method.upper()} {path} ": operation["responses"]["200"]["content"].get("application/json", {})
               for path, methods in openapi.DOCUMENT["paths"].items() if not path.startswith("/v1/map")
               for method, operation in methods.items()}
    assert_nothing_is_lost("replies", {field for route, reply in replies.items()
                                       for field in fields_of(reply.get("schema", {}), route)})


def test_metrics():
    """test_metrics.py holds the manual to what is exported."""
    assert_nothing_is_lost("metrics", documented_metrics())


def test_kinds_of_events_alarms_and_findings():
    """A kind counts while the manual lists it and the API's schema has it."""
    names = set()
    for thing, page in {"event": "api", "alarm": "operation", "finding": "diagnosis"}.items():
        tables = re.findall(r"^\| Kind \|.*?(?=\n\n|\Z)", (ROOT / f"docs/{page}.md").read_text(), re.M | re.S)
        listed = re.findall(r"`(\w+)`", " ".join(row.split("|")[1] for table in tables for row in table.splitlines()))
        names |= {f"{thing} {kind}" for kind in listed if kind in openapi.SCHEMAS[f"{thing.title()}Kind"]["enum"]}
    assert_nothing_is_lost("kinds", names)


def fields_in(value, path):
    if isinstance(value, list):
        return {field for item in value for field in fields_in(item, f"{path}[]")}
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in {f"{path}.{key}", *fields_in(item, f"{path}.{key}")}}
    return set()


def fields_printed(daemon, words):
    done = daemon.cli("--json", *words.split(), cwd=daemon.folder, env={"OSM_CACHE_DIR": "nowhere"}, check=False)
    assert done.returncode in (0, 1), done.stderr
    return fields_in(json.loads(done.stdout), re.match(r"(nvme \w+|[\w-]+)", words)[0] + " ")


def assert_all_appear(kind, look):
    """Some appear only after a poll or two."""
    seen, deadline = look(), time.monotonic() + 30
    while stored(kind) - seen and time.monotonic() < deadline:
        time.sleep(0.2)
        seen |= look()
    assert_nothing_is_lost(kind, seen)


def test_labels_of_metrics(daemon):
    def look():
        series = re.findall(r"^(\w+)\{(.*)\}", daemon.scrape().text, re.M)
        return {f"{name} {label}" for name, labels in series for label, _ in LABEL.findall(labels)}
    assert_all_appear("labels", look)


def test_json_fields(daemon):
    folder = daemon.folder
    (folder / "plan.csv").write_text("leaf1,2,gpu01 mlx5_0,1\nleaf2,31,leaf3,31\n")
    (folder / "opensm.conf").write_text("lmc 1\n")
    (folder / "before.net").write_text(DEMO.read_text().replace("4xHDR", "4xEDR"))
    (folder / "other.net").write_text(run(WEFT, "generate", "tree2", 4).stdout)
    commands = [
        "status", "nodes", "links", "topology --format json", "path gpu01 storage2", "doctor", "top", "counters leaf3",
        "multicast", "route", "route --compare", "verify", "score", "score --checkpoint 1TB", "events", "peers",
        "what-if --without leaf4", "partitions", "partitions storage", "partitions --node storage1", "sweep",
        "reload --dry-run", "cabling check plan.csv", f"diff before.net {DEMO}", f"diff other.net {DEMO}",
        "import opensm opensm.conf --dry-run", "export opensm --force", "nvme status", "nvme subsystems", "nvme hosts",
        "nvme zones", f"nvme explain {NQN}:h"]
    daemon.config_file.write_text(daemon.config_file.read_text() + "\nmanager: {priority: 1}\n")

    def look():
        fields = {field for words in commands for field in fields_printed(daemon, words)}
        for path in ("/v1/version", "/v1/map", "/v1/map/load"):
            status, reply = call(daemon, "GET", path)
            fields |= fields_in(reply, f"{path} ") if status == 200 else set()
        return fields
    assert_all_appear("fields", look)


def test_json_fields_that_only_trouble_and_peers_fill(lab):
    pair = Pair(lab)
    master = lab.weftd("--check-config", "--priority", 9, "--engine", "dor", on=pair.fabric, host="node00000",
                       config=pair.config(0))
    assert master.process.wait(60) == 0
    shutil.copytree(STORED.parent / "format-1", master.state_dir)  # It has a held link.
    master.command.remove("--check-config")
    master.start()
    at_first = fields_printed(master.wait_for_state("master"), "status")  # The link is held for only ten seconds.
    master.wait_for_inventory()
    standby = pair.start(1).wait_for_state("standby")
    pair.fabric.cli("sim", "fault", "silent", "node00007")
    master.cli("sweep", check=False)
    master.wait_for(lambda: master.status()["silent"] and master.cli("peers", check=False).returncode == 0)

    def look():
        fields = fields_printed(master, "status") | fields_printed(master, "peers") | fields_printed(standby, "peers")
        return (at_first | fields) - (stored("fields") - stored("rare_fields"))
    assert_all_appear("rare_fields", look)
