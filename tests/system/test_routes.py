"""weft route, verify, score and what-if, beside ibdmchk, OpenSM and the stock diagnostic tools."""
import json
import os
import pty
import re
import shlex
import subprocess

import pytest
from control import DEMO, SMALL, refusal
from lab import WEFT, run, shared


def weft(*words, status=0):
    done = run(WEFT, *words, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def weft_json(*words, status=0):
    return json.loads(weft("--json", *words, status=status))


def entries(dump):
    """The port for each switch and destination, both by GUID."""
    sections = re.split(r"^Unicast lids.* guid (\w+).*$", dump, flags=re.M)[1:]
    return {(switch, owner): int(port) for switch, text in zip(sections[::2], sections[1::2])
            for port, owner in re.findall(r"^0x\w+ (\d+) .*portguid (\w+)", text, re.M)}


def ibdmchk(command):
    """It crashes after its verdict, so only its text counts."""
    return run("stdbuf", "-o0", *shlex.split(command), check=False).stdout


@pytest.mark.parametrize("shape, engine, safe", [
    ("tree3 4 --cut 5", "tree", True), ("torus 5 5", "dor", True), ("random 16", "acyclic", True),
    ("torus 5 5", "minhop", False), ("torus 5 5", "sssp", False), ("torus 5 5", "lanes", True)])
def test_ibdmchk_agrees_with_the_verifier(lab, shape, engine, safe):
    routed = weft_json("route", "--fabric", lab.fabric(shape), "--engine", engine, "--allow-unsafe-routes",
                       "--format", "ibdmchk", "-o", lab.folder / "ibdm", status=0 if safe else 1)
    assert (routed["engine"], routed["verdict"]["safe"]) == (engine, safe)
    said = ibdmchk(routed["read_with"])
    hosts = len(re.findall("^Ca", lab.fabric(shape).read_text(), re.M))
    assert f"Scanned:{hosts * (hosts - 1)} CA to CA paths" in said and "missing paths" not in said, said
    assert ("no credit loops found" if safe else "credit loops in routing") in said, said
    if engine == "lanes":
        assert "credit loops in routing" in ibdmchk(routed["read_with"].split(" -c ")[0])


def test_a_daemons_routes_are_saved_for_ibdmchk_with_their_broadcast_tree(lab):
    daemon = lab.weftd("--sim", lab.fabric("tree2 4")).wait_until_up()
    said = ibdmchk(daemon.json("route", "--format", "ibdmchk", "-o", lab.folder / "ibdm")["read_with"])
    assert re.search(r"Multicast Group:0xC000 has:\d+ switches and:8 HCAs", said), said
    assert "Scanned:56 CA to CA paths" in said and "no credit loops found" in said, said


@pytest.mark.parametrize("shape, engine", [("tree3 8 --cut 8", "tree"), ("torus 4 4 4", "acyclic"), ("torus 6", "dor")])
def test_ibdmchk_finds_no_credit_loop_with_the_broadcast_tree(lab, shape, engine):
    fabric = lab.fabric(shape)
    routed = weft_json("route", "--fabric", fabric, "--engine", engine, "--format", "ibdmchk",
                       "-o", lab.folder / "ibdm")
    said = ibdmchk(routed["read_with"])
    hosts = len(re.findall("^Ca", fabric.read_text(), re.M))
    assert re.search(rf"Multicast Group:0xC000 has:\d+ switches and:{hosts} HCAs", said), said
    assert "MFT added" in said and "no credit loops found" in said, said
    assert weft_json("verify", "--fabric", fabric)["multicast_trees"] == 1
    if shape != "torus 6":
        return
    # Unicast passes through every switch of the ring but one. So only the trees that end at that switch are safe.
    switches = {node["guid"] for node in weft_json("nodes", "--fabric", fabric)["nodes"] if node["kind"] == "switch"}
    ring = [[(end["guid"], end["port"]) for end in (link["a"], link["b"])]
            for link in weft_json("links", "--fabric", fabric)["links"]
            if {link["a"]["guid"], link["b"]["guid"]} <= switches]
    loops = 0
    for gap in ring:
        (lab.folder / "ibdm/multicast.fdbs").write_text("".join(
            f"Switch {guid}\nLID    : Out Port(s)\n0xC000 : 0x001"
            + "".join(f" 0x00{port}" for port in (5, 6) if (guid, port) not in gap) + "\n\n" for guid in switches))
        loops += "credit loops in routing" in ibdmchk(routed["read_with"])
    assert (len(ring), loops) == (6, 4)


@pytest.mark.parametrize("shape", ["torus 5 5 5 --cut 0.3 --seed 5", "torus 5 5 5 --cut 0.3 --seed 2"])
def test_room_for_multicast_does_not_put_auto_behind_plain_dimension_order(lab, shape):
    fabric, config = lab.fabric(shape), lab.folder / "dor.yaml"
    config.write_text("routing:\n  engine: dor\n")
    plain = weft_json("score", "--fabric", fabric, "--config", config)["max_link_load"]
    assert weft_json("score", "--fabric", fabric)["max_link_load"] <= 1.05 * plain


def test_opensm_installs_our_tables_and_we_read_its_dumps(lab):
    fabric, tables = lab.fabric("tree2 6 --cut 10"), lab.folder / "tables"
    weft("route", "--fabric", fabric, "-o", tables)
    ibsim = lab.ibsim(fabric)
    lab.opensm("-R", "file", "-U", tables, "-D", "0x43", "--dump_files_dir", lab.folder, on=ibsim).wait_until_up()
    dump = ibsim.tool("dump_fts")
    assert entries(dump) == entries(tables.read_text()) != {}

    (lab.folder / "found.net").write_text(ibsim.tool("ibnetdiscover"))
    (lab.folder / "named").write_text(dump)
    (lab.folder / "bare").write_text(ibsim.tool("dump_fts", "-n"))
    (lab.folder / "windows").write_bytes(("$ dump_fts\n" + dump).replace("\n", "\r\n").encode("utf-8-sig"))
    planned = weft_json("score", "--fabric", fabric)
    for name in ("named", "bare", "windows", "opensm-lfts.dump", "opensm.fdbs", "tables"):
        source = ["--fabric", lab.folder / "found.net", "--tables", lab.folder / name]
        assert weft_json("verify", *source)["passed"]
        assert weft_json("score", *source)["max_link_load"] == planned["max_link_load"]


def test_a_credit_loop_is_shown_as_cables(lab):
    fabric, tables = lab.fabric("torus 5"), lab.folder / "tables"
    assert "minhop was rejected: a credit loop" in weft("route", "--fabric", fabric, "--engine", "minhop", status=1)
    weft("route", "--fabric", fabric, "--engine", "minhop", "--allow-unsafe-routes", "-o", tables, status=1)
    verdict = weft_json("verify", "--fabric", fabric, "--tables", tables, status=1)
    loop = verdict["credit_loop"]
    assert [cable["to"]["node"] for cable in loop] == [cable["from"]["node"] for cable in loop[1:] + loop[:1]]
    assert len(loop) == 5 and verdict["weft"]["passed"]
    text = weft("verify", "--fabric", fabric, "--tables", tables, status=1)
    assert all("{node}:{port}".format(**cable["from"]) in text for cable in loop)


def test_an_observer_judges_the_installed_tables_beside_its_own(lab):
    ibsim = lab.ibsim(fabric := lab.fabric("torus 5 5"))
    lab.opensm(on=ibsim).wait_until_up()
    observer = lab.weftd("--observe", on=ibsim, host=re.findall(r'^Ca\s+\d+ "(H-\w+)"', fabric.read_text(), re.M)[-1])
    observer.wait_for(lambda: observer.cli("verify", check=False).returncode == 1, "the observer to read the tables")
    verdict, score = observer.json("verify", check=False), observer.json("score")
    assert verdict["source"] == "installed" and verdict["credit_loop"] and verdict["weft"]["passed"]
    assert score["broken_pairs"] == 0 and score["max_link_load"] > 0 and score["weft"]["engine"] == "dor"


def test_a_running_manager_answers_and_changes_nothing(lab):
    daemon = lab.weftd("--sim", lab.fabric("tree2 8")).wait_until_up()
    daemon.wait_for(lambda: daemon.cli("verify", check=False).returncode == 0, "the tables")
    before = daemon.tool("dump_fts")
    assert entries(daemon.cli("route", "-o", "-").stdout) == entries(before)
    assert daemon.json("score")["max_link_load"] == 28

    cable = daemon.json("what-if", "--without", "leaf002:8")
    assert cable["cut_off_hosts"] == [] and not cable["writes"]["disruptive"]
    assert 28 < cable["after"]["load_bound"] <= cable["after"]["max_link_load"]
    leaf = daemon.cli("what-if", "--without", "leaf002", "--without", "spine000", check=False)
    assert leaf.returncode == 1 and "4 hosts would be cut off" in leaf.stdout and "node00008" in leaf.stdout
    assert daemon.tool("dump_fts") == before

    daemon.cli("sim", "unplug", "leaf002:8")
    daemon.wait_for(lambda: (now := daemon.json("score"))["broken_pairs"] == 0
                    and now["max_link_load"] == cable["after"]["max_link_load"], "the predicted load")


def test_the_file_engine_loads_saved_tables(lab):
    fabric, tables = lab.fabric("tree2 6"), lab.folder / "tables"
    weft("route", "--fabric", fabric, "--engine", "sssp", "-o", tables)
    daemon = lab.weftd("--sim", fabric, config=f"routing: {{engine: file, tables_file: {tables}}}\n").wait_until_up()
    assert daemon.status()["engine"] == "file"
    assert entries(daemon.tool("dump_fts")) == entries(tables.read_text())


def test_status_and_log_say_why_the_configured_engine_is_not_used(lab):
    daemon = lab.weftd("--sim", lab.fabric("torus 5 5"), "--engine", "minhop").wait_until_up()
    assert daemon.status()["engine"] == "dor"
    assert re.search("minhop.*credit loop", daemon.cli("status", check=False).stdout)
    daemon.wait_for(lambda: re.search("minhop.*credit loop", daemon.log()), "the reason in the log")


def test_engines_are_compared_under_a_progress_bar(lab):
    terminal, far_end = pty.openpty()
    done = subprocess.run([WEFT, "--json", "route", "--compare", "--fabric", lab.fabric("torus 5 5")],
                          stdout=subprocess.PIPE, stderr=far_end, check=True, timeout=120)
    assert re.search(r"\[#+ +\] \d+/\d+ updn", os.read(terminal, 4096).decode())
    os.close(far_end)
    os.close(terminal)
    reply = json.loads(done.stdout)
    rows = {row["engine"]: row for row in reply["engines"]}
    assert reply["auto"] == "dor" and rows["tree"]["refusal"] and "file" not in rows
    assert not rows["minhop"]["verdict"]["safe"] and rows["lanes"]["lanes"] > 1


def test_status_says_what_auto_compared_and_a_rebalance_finds_the_same(lab):
    fabric = lab.fabric("director 6 --cut 4 --seed 3")
    daemon = lab.weftd("--sim", fabric).wait_until_up()
    compared = daemon.status()["engines_compared"]
    (kept,) = [trial for trial in compared if trial["kept"]]
    assert compared[0]["refinement"] == "none" and kept["shift_bandwidth"] > compared[0]["shift_bandwidth"]
    assert re.search(r"Tried +tree: load .*\n(.*\n)*.*refined.*\(kept\)", daemon.cli("status").stdout)
    assert "no route changed" in daemon.cli("rebalance", "--allow-disruption").stdout
    assert weft_json("route", "--compare", "--fabric", fabric)["auto_routes"]["engines_compared"] == compared


def test_a_checkpoint_is_limited_by_the_storage_hosts_links(lab):
    score = weft_json("score", "--fabric", lab.fabric("tree2 8"), "--checkpoint", "1TB", "--storage", "node0000[01] *")
    checkpoint = score["checkpoint"]
    assert (checkpoint["compute_hosts"], checkpoint["storage_hosts"]) == (30, 2)
    assert checkpoint["seconds"] == pytest.approx(checkpoint["ideal_seconds"])
    assert {link["to"]["node"].split()[0] for link in checkpoint["limiting_links"]} == {"node00000", "node00001"}


def test_mistakes_name_their_cause(lab):
    fabric, other = lab.fabric("tree2 4"), lab.folder / "other"
    other.write_text("Unicast lids [0x0-0x9] of switch Lid 1 guid 0xa01 (leaf):\n0x0001 001\n")
    for words, cause in [(["verify", "--tables", fabric], "holds no forwarding table"),
                         (["verify", "--tables", other], "no table for any switch of this fabric"),
                         (["route", "--engine", "tre"], "tree"),
                         (["route", "-o", lab.folder / "absent/tables"], "No such file or directory"),
                         (["route", "--format", "ibdmchk"], "--output"),
                         (["score", "--checkpoint", "1TB"], "--storage"),
                         (["what-if", "--without", "nobody"], "nobody")]:
        assert cause in weft(*words, "--fabric", fabric, status=2)


def test_a_real_clusters_tables():
    source = ["--fabric", shared("fabrics/avakas.ports"), "--tables", shared("fabrics/avakas.ibroute")]
    verdict = weft_json("verify", *source)
    assert verdict["broken_pairs"] == 0 and verdict["weft"]["passed"]


def test_a_small_file_of_huge_tables_is_refused_in_little_memory(tmp_path):
    tables = tmp_path / "tables"
    tables.write_text("".join(f"Unicast lids of switch guid {guid:#x}:\n0xbfff 001\n" for guid in range(1, 11000)))
    assert "exceed the limit" in refusal(run(*SMALL, WEFT, "--fabric", DEMO, "verify", "--tables", tables, check=False))
