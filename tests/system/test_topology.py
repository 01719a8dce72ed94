"""Queries, and the formats that a topology is written in."""
import csv
import json
import re
import xml.etree.ElementTree as xml

import pytest

from control import DEMO, SMALL, refusal
from lab import WEFT, run, shared

# Awkward descriptions, by the name that each takes the place of.
HOSTILE = {
    b"gpu01 mlx5_0": b"", b"gpu02 mlx5_0": b"twin", b"gpu03 mlx5_0": b"twin",
    b"gpu04 mlx5_0": b"<script>alert('&amp;')</script>", b"gpu05 mlx5_0": b"caf\xe9 \xff\xfe",
    b"gpu06 mlx5_0": b"\x1b[2Jclear\x07", b"gpu07 mlx5_0": b"=HYPERLINK(A1)", b"gpu08 mlx5_0": b"a;@SUM(1),+2",
    b"gpu09 mlx5_0": b"-1+1", b"leaf2": b'say "hi"] \\', b"leaf3": b"x Nodes=all {} %s\xef\xbf\xbf",
}


def offline(fabric, *words, **options):
    return run(WEFT, "--fabric", fabric, *words, **options)


def ask(fabric, *words, **options):
    return json.loads(offline(fabric, "--json", *words, **options).stdout)


def cables(topology):
    return sorted(sorted((link[end]["guid"], link[end]["port"]) for end in "ab") for link in topology["links"])


@pytest.fixture(scope="module")
def hostile(module_lab):
    text = DEMO.read_bytes()
    for name, replacement in HOSTILE.items():
        text = text.replace(b'"%s"' % name, b'"%s"' % replacement)
    (module_lab.folder / "hostile.net").write_bytes(text)
    return module_lab.weftd("--sim", module_lab.folder / "hostile.net").wait_until_up()


def written(daemon, format):
    text = daemon.cli("topology", "--format", format).stdout
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f]", text)
    return text


def test_the_daemon_finds_each_cable_of_the_file_once(hostile):
    topology = hostile.json("topology")
    assert (len(topology["nodes"]), len(topology["links"])) == (44, 68)
    assert cables(topology) == cables(ask(DEMO, "topology"))


def test_every_node_has_a_name_of_its_own_that_can_be_typed(hostile):
    nodes = hostile.json("nodes")["nodes"]
    assert len({node["name"] for node in nodes}) == 44
    for node in nodes:
        if not re.match(r"gpu|spine", node["name"]):
            assert hostile.json("nodes", "--", node["name"])["nodes"] == [node]
    rows = hostile.cli("nodes").stdout.splitlines()
    assert len(rows) == 45 and len({row.rindex("0x0002") for row in rows[1:]}) == 1 and "\x1b" not in "".join(rows)


def test_names_stay_text_in_svg_and_dot(hostile):
    names = {node["name"].replace("\uffff", "?") for node in hostile.json("nodes")["nodes"]}
    drawing = xml.fromstring(written(hostile, "svg"))
    assert {element.tag.split("}")[1] for element in drawing.iter()} == {"svg", "g", "rect", "line", "text", "title"}
    assert {title.text[:-19] for title in drawing.findall("{*}g/{*}title")} == names
    graph = json.loads(run("dot", "-Tjson", input=written(hostile, "dot")).stdout)
    drawn = {step["text"] for node in graph["objects"] for step in node["_ldraw_"] if "text" in step}
    assert {name.replace("\uffff", "?") for name in drawn} == names and len(graph["edges"]) == 68


@pytest.mark.parametrize("separator", ",;")
def test_no_csv_cell_is_a_formula(hostile, separator):
    rows = list(csv.reader(written(hostile, "csv").splitlines(), delimiter=separator))
    assert len(rows) == 69 and "HYPERLINK" in str(rows)
    assert [cell for row in rows for cell in row if cell.lstrip(' "').startswith(tuple("=+-@"))] == []


@pytest.mark.parametrize("format", ["csv", "ibnetdiscover"])
def test_what_is_written_reads_back(hostile, tmp_path, format):
    (tmp_path / "saved").write_text(written(hostile, format))
    assert hostile.json("cabling", "check", tmp_path / "saved")["correct"] == 68


def test_slurm_gets_only_names_that_it_can_read(hostile):
    lines = [line for line in written(hostile, "slurm").splitlines() if not line.startswith("#")]
    assert len(lines) >= 3
    assert all(re.fullmatch(r"SwitchName=[\w.-]+ (Nodes|Switches)=[][\w.,-]+", line, re.A) for line in lines)


def test_slurm_lists_a_host_with_several_rails_once():
    assert offline(DEMO, "topology", "--format", "slurm").stdout.splitlines()[1:] == [
        "SwitchName=leaf1 Nodes=admin1,gpu[01-08],storage1",
        "SwitchName=leaf3 Nodes=admin2,gpu[09-16],storage2",
        "SwitchName=spine1 Switches=leaf[1,3]"]
    assert offline(DEMO, "topology", "--format", "slurm", "--adapter", "mlx5_1").stdout.splitlines()[1:3] == [
        "SwitchName=leaf2 Nodes=gpu[01-08]", "SwitchName=leaf4 Nodes=gpu[09-16]"]


@pytest.mark.parametrize("name", ["selene-compute.net", "ndr-pod.net", "loopback-lab.net", "avakas.ports"])
def test_real_fabrics_survive_being_written(tmp_path, name):
    fabric = shared(f"fabrics/{name}")
    for format in ("ibnetdiscover", "csv"):
        (tmp_path / format).write_text(offline(fabric, "topology", "--format", format).stdout)
        assert ask(fabric, "cabling", "check", tmp_path / format)["correct"] > 0


@pytest.mark.parametrize("typed", ["storage2 mlx5_0", "STORAGE2", "0x0002c90300a00040", "0002:c903:00a0:0041", "30"])
def test_a_node_goes_by_name_guid_or_lid(typed):
    assert [node["name"] for node in ask(DEMO, "nodes", typed)["nodes"]] == ["storage2 mlx5_0"]


@pytest.mark.parametrize("words, advice", [
    (["path", "gpu01", "stroage2"], "Did you mean 'storage2'?"),
    (["path", "gpu01", "storage"], "fits 2 nodes"),
    (["path", "gpu01", "999"], "No node has the GUID or LID '999'"),
    (["path", "gpu01"], "TO is missing"),
    (["path", "gpu01", "mlx5_0", "gpu02"], "needs quotes"),
    (["ndoes"], "Did you mean 'nodes'?"),
    (["topology", "--format", "png"], "must be one of"),
    (["drain", "spine1"], "needs the daemon"),
])
def test_a_bad_query_says_what_to_do(words, advice):
    assert advice in refusal(offline(DEMO, *words, check=False))


def test_a_path_follows_the_cables():
    path = ask(DEMO, "path", "gpu01", "storage2")
    stops = [hop["from"]["node"] for hop in path["hops"]] + [path["to"]["node"]]
    assert re.fullmatch(r"gpu01 mlx5_0,leaf1,spine\d,leaf3,storage2 mlx5_0", ",".join(stops))
    assert all(sorted((hop[end]["guid"], hop[end]["port"]) for end in ("from", "to")) in cables(ask(DEMO, "links"))
               for hop in path["hops"])
    assert (path["reachable"], path["rate_gbps"], path["mtu"]) == (True, 200, 4096)


def test_a_path_says_why_partitions_keep_two_hosts_apart(tmp_path):
    (tmp_path / "weft.yaml").write_text("""partitions:
      default: {limited: [ALL]}
      scratch: {pkey: 0x10, full: ["storage*"], limited: ["gpu*"]}""")
    settings = ["--config", tmp_path / "weft.yaml"]
    assert ask(DEMO, *settings, "path", "gpu01", "storage1")["partition"] == "scratch"
    done = offline(DEMO, *settings, "path", "gpu01", "gpu02", check=False)
    assert done.returncode == 1 and re.search("They cannot talk: .*limited.*scratch", done.stdout)


@pytest.mark.parametrize("make, cause", [
    (lambda: 'Switch 2 "s"\n' + '[1] "s"[2]\n' * 2_000_001, "at most 2000000 ports"),
    (lambda: "SW 1 1 0x1 's'\n" * 2_000_001, "at most 2000000 ports"),
    (lambda: "\n" * 20_000_000, "describes no nodes"),
], ids=["cables", "listed ports", "lines"])
def test_a_runaway_topology_is_refused_in_little_memory(tmp_path, make, cause):
    (tmp_path / "file").write_text(make())
    assert cause in refusal(run(*SMALL, WEFT, "nodes", "--fabric", tmp_path / "file", check=False))
