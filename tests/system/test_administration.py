"""Subnet administration, judged by others' programs: saquery beside OpenSM's answers, and osmtest."""
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab import wait_for

BROADCAST = "ff12401bffff000000000000ffffffff"
JOIN_BROADCAST = f"38:10083:{BROADCAST}{{gid}}{'00' * 8}ffff{'00' * 6}01000000"
# It names the scope and the packet lifetime, which OpenSM would otherwise leave at zero.
JOIN_239_1_2_3 = "38:1fff7:ff12401bffff0000000000000f010203{gid}00000b1b00008400ffff83920000000021000000"
OFFER_SERVICE = f"31:57:00000000000003db{{gid}}ffff0000ffffffff{'00' * 16}{b'lustre'.hex()}"
SUBSCRIBE = f"03:0:{'00' * 16}ffff000000000101ffff00400000011300ffffff"
HOSTS = {"node00001": [JOIN_BROADCAST, JOIN_239_1_2_3, OFFER_SERVICE],
         "node00006": [JOIN_BROADCAST, JOIN_239_1_2_3, SUBSCRIBE],
         "node00003": [JOIN_BROADCAST]}

# Each query, and the fields in which the answers may differ. docs/compatibility.md says why.
QUERIES = {
    "ClassPortInfo": ["Capability mask 2", "Response time value"],
    "NodeRecord": [],
    "NodeRecord 3": [],
    "PortInfoRecord": ["LocalPort"],
    "PortInfoRecord 2/1": ["LocalPort"],
    "-s": [],
    "LinkRecord": [],
    "LinkRecord 2/1": [],
    "SwitchInfoRecord": ["LifeTimeValue/PortStateChange/OpSL2VL", "MulticastFDBTop"],
    "SMInfoRecord": ["ActCount"],
    "LFTRecord": [],
    "GUIDInfoRecord": [],
    "--smkey 1 PKeyTableRecord": ["Block"],
    "SL2VLTableRecord": [],
    "VLArbitrationTableRecord": [],
    "PathRecord": [],
    "--src-to-dst 1:5": [],
    "PathRecord --slid 1 --mtu 0x03 --rate 0x03": [],
    "PathRecord --slid 1 --dlid 5 --mtu 0x84 --rate 0x90": [],
    "MCMemberRecord": [],
    "--smkey 1 MCMemberRecord": [],
    "--smkey 1 MCMemberRecord --mgid ff12:401b:ffff::f01:203": [],
    "-g": [],
    "--smkey 1 -m": [],
    "ServiceRecord": [],
    "InformInfoRecord": [],
}


def send(fabric, host, *requests):
    return fabric.tool(sys.executable, Path(__file__).with_name("sa_request.py"), *requests, host=host)


def register_hosts(fabric):
    return {host: send(fabric, host, *requests) for host, requests in HOSTS.items()}


def records(text, ignored=()):
    """Sorted, since no order is promised."""
    lines = [line for line in text.splitlines() if re.split(r"\.\.|:", line.strip())[0] not in ignored]
    return sorted(record.strip() for record in re.split(r"\n(?=\S)", "\n".join(lines)) if record.strip())


def ports_in_multicast_tables(fabric):
    """How many ports forward each group, by what saquery says."""
    counts = {}
    for mlid, mask in re.findall(r"(0xc\w{3})\s+0x(\w{4})", fabric.tool("saquery", "MFTRecord")):
        counts[mlid] = counts.get(mlid, 0) + int(mask, 16).bit_count()
    return {mlid: count for mlid, count in counts.items() if count}


@pytest.fixture(scope="module")
def answers(module_lab):
    """OpenSM runs a fabric and is asked. Then weftd takes its place, and keeps its LIDs and tables."""
    fabric = module_lab.serve(module_lab.fabric("tree2 4"))

    def interview(manager):
        manager.wait_until_up()
        found = {"replies": register_hosts(fabric)}
        # Each member's port, and both ends of the cable from its leaf to one spine.
        wait_for(lambda: ports_in_multicast_tables(fabric) == {"0xc000": 9, "0xc001": 6}, "the trees")
        found.update({query: fabric.tool("saquery", *query.split()) for query in QUERIES})
        manager.kill()
        return found

    # A first run lets weftd choose multicast LIDs on a blank fabric, as OpenSM will.
    weftd = module_lab.weftd(on=fabric).wait_until_up()
    register_hosts(fabric)
    weftd.kill()
    theirs = interview(module_lab.opensm("--qos", on=fabric))
    weftd.start()
    return {"opensm": theirs, "weft": interview(weftd)}


@pytest.mark.parametrize("query", QUERIES)
def test_saquery_gets_the_answer_that_opensm_gives(answers, query):
    ours, theirs = (records(answers[name][query], QUERIES[query]) for name in ("weft", "opensm"))
    if query == "VLArbitrationTableRecord":  # OpenSM also lists the blocks that a port does not have.
        theirs = [record for record in theirs if not re.search(r"Block\.+[24]", record)]
    assert ours
    assert ours == theirs


def test_hosts_get_the_replies_that_opensm_gives(answers):
    assert answers["weft"]["replies"] == answers["opensm"]["replies"]


def test_osmtest_passes_its_inventory_validation_service_and_multicast_flows(lab):
    daemon = lab.weftd("--sim", lab.fabric("tree2 4")).wait_until_up()

    def flow(letter, *options):
        host = None if letter == "v" else "node00002"  # Validation reads P_Key tables with the well-known key.
        said = daemon.tool("osmtest", "-f", letter, "-t", "2000", "-l", f"{letter}.log", *options, host=host)
        assert re.search(r'OSMTEST: TEST ".*" PASS', said), said

    flow("c")
    flow("m", "-M1")
    with ThreadPoolExecutor() as pool:  # Both spend their time waiting.
        list(pool.map(flow, "vs"))


def test_weft_multicast_shows_groups_and_members(lab):
    daemon = lab.weftd("--sim", lab.fabric("tree2 4")).wait_until_up()
    register_hosts(daemon)

    def trees():
        print(groups := daemon.json("multicast")["groups"])
        return [(group["mlid"], group["ip_group"], group["member_count"], group["switches"])
                for group in groups if group["root"]]
    wait_for(lambda: trees() == [(0xC000, "broadcast", 3, 4), (0xC001, "239.1.2.3", 2, 3)], "the whole trees")
    assert len(daemon.json("multicast")["groups"]) == 2
    assert re.search(r"ffff:ffff +0xc000 +broadcast +default +2048 +10 +0 +3 +4 +spine", daemon.cli("multicast").stdout)

    for name in ("239.1.2.3", "0xC001", "49153", "FF12:401B:FFFF:0::F01:203"):
        (group,) = daemon.json("multicast", name)["groups"]
        assert [(member["port"]["node"], member["join_states"]) for member in group["members"]] == [
            ("node00001 mlx5_0", ["full"]), ("node00006 mlx5_0", ["full"])]
    assert [group["mlid"] for group in daemon.json("multicast", "--node", "node00003")["groups"]] == [0xC000]
    assert "No multicast groups" in daemon.cli("multicast", "--node", "node00004").stdout
    for name, complaint in (("239.9.9.9", "There is no group"), ("leaf", "names no group")):
        done = daemon.cli("multicast", name, check=False)
        assert done.returncode == 2 and complaint in done.stderr


def test_a_standby_keeps_the_multicast_lids_that_opensm_gave(lab):
    fabric = lab.serve(lab.fabric("tree2 4"))
    opensm = lab.opensm("--priority", "9", on=fabric).wait_until_up()
    send(fabric, "node00002", JOIN_239_1_2_3.replace("0f010203", "0f090909"))  # So that the next LID is not the first.
    before = register_hosts(fabric)
    standby = lab.weftd(on=fabric, host="node00007").wait_for_state("standby")
    assert "Only the master" in standby.cli("multicast", check=False).stderr
    wait_for(lambda: any(b"ffff::f01:203" in file.read_bytes() for file in standby.state_dir.glob("ledger*")), "a copy")
    opensm.kill()
    standby.wait_until_up()
    wait_for(lambda: "SM lid: " + re.search(r"Base lid: (\d+)", fabric.tool("ibstat", host="node00007"))[1] + "\n"
             in fabric.tool("ibstat", host="node00001"), "the new master's LID")
    assert register_hosts(fabric) == before


def test_the_well_known_key_shows_pkey_tables_only_on_the_managers_host(lab):
    daemon = lab.weftd("--sim", lab.fabric("tree2 4"), config="partitions: {default: {limited: [ALL]}}").wait_until_up()
    query = ["saquery", "--smkey", "1", "PKeyTableRecord"]
    assert "0x7fff" in daemon.tool(*query)
    assert "0x7fff" not in daemon.tool(*query, host="node00002", check=False)


def test_a_groups_own_service_level_is_served_without_classes(lab):
    config = 'partitions: {default: {ipoib: {sl: 2}, groups: [{mgid: "ff12:401b::a0a", sl: 1}]}}'
    daemon = lab.weftd("--sim", lab.fabric("tree2 4"), config=config).wait_until_up()
    assert sorted(re.findall(r"\bSL\.+(\w+)", daemon.tool("saquery", "MCMemberRecord"))) == ["0x1", "0x2"]
