"""/metrics, as Prometheus, promtool and perfquery see it."""
import json
import re
import urllib.parse

import pytest

from lab import ROOT, free_port, run
from monitoring import Watched, fetch

SENT = "infiniband_switch_port_transmit_data_bytes_total"
SYMBOL_ERRORS = "infiniband_switch_port_symbol_error_total"


@pytest.fixture(scope="module")
def busy(module_lab):
    """A master with traffic, congestion, errors, a standby, queries and NVMe discovery: every metric has a value."""
    fabric = module_lab.serve(module_lab.fabric("tree2 8"))
    nvme = f"nvme: {{listen: [{{transport: tcp, address: 127.0.0.1, port: {free_port()}}}]}}"
    master = module_lab.start(Watched, "--priority", "9", on=fabric, config=nvme).polled()
    master.fabric = fabric
    master.standby = module_lab.start(Watched, on=fabric, host="node00031").wait_for_state("standby")
    fabric.cli("sim", "traffic", "incast", "--background")
    fabric.cli("sim", "fault", "errors", "leaf001:5")
    master.scrape_when(lambda scrape: scrape.value("weft_other_managers") and scrape.series("weft_doctor_sites"))
    return master


def test_promtool_finds_nothing_to_object_to(busy):
    for daemon in (busy, busy.standby):
        done = run("promtool", "check", "metrics", input=daemon.scrape().text)
        assert done.stdout + done.stderr == ""


def test_prometheus_scrapes_it_and_every_dashboard_query_has_data(busy, lab):
    text = (ROOT / "etc/prometheus/prometheus.yml").read_text()
    text = text.replace(":9315", f":{busy.metrics_port}").replace("15s", "500ms")
    (lab.folder / "prometheus.yml").write_text(text.replace("- weft.rules", f"- {ROOT}/etc/prometheus/weft.rules"))
    port = free_port()
    prometheus = lab.program("prometheus", f"--config.file={lab.folder}/prometheus.yml", "--storage.tsdb.path=data",
                             f"--web.listen-address=127.0.0.1:{port}")

    def has_data(query):
        status, body = fetch(port, "/api/v1/query?" + urllib.parse.urlencode({"query": query}))
        assert status in (0, 200, 503), f"{query}: {body}"
        return status == 200 and any(series["value"][1] != "NaN" for series in json.loads(body)["data"]["result"])

    prometheus.wait_for(lambda: has_data("up == 1"), "the first scrape")
    busy.fabric.tool("saquery", "-c")
    dashboard = json.loads((ROOT / "etc/grafana/weft.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])]
    assert len(queries) > 30
    for query in queries:
        for name, value in {"$fabric": "compute", "$switch": busy.guid("leaf001"), "$__rate_interval": "5m"}.items():
            query = query.replace(name, value)
        prometheus.wait_for(lambda: has_data(query), query)


def test_every_port_is_read_when_first_slot_has_moved_the_default_key(lab):
    tenants = 'partitions: {blue: {pkey: 0x10, full: [SELF, "node00001*"], first_slot: true}}'
    daemon = lab.start(Watched, "--sim", lab.fabric("tree2 4"), config=tenants).polled()
    assert daemon.fresh_scrape().value("weft_polled_ports", result="missed") == 0


def documented_metrics():
    names = set()
    for name in re.findall(r"^\| `((?:weft|infiniband)_[\w*]+)`", (ROOT / "docs/metrics.md").read_text(), re.M):
        names |= {name.replace("*", device) for device in ("switch", "hca")}
    return names


def test_the_manual_lists_every_metric_and_no_other(busy):
    # Some exist only while something is wrong, so the sources are read as well.
    rooms = ("api", "app", "diagnosis", "exporter")
    sources = "".join(path.read_text() for room in rooms for path in (ROOT / room).rglob("*.cpp"))
    in_sources = re.findall(r'(?:gauge|counter|histogram)\(\s*"((?:weft|infiniband)_\w+)"', sources)
    exported = busy.scrape().families | set(in_sources)
    # The simulator's agents do not have this counter.
    exported |= {f"infiniband_{device}_port_qp1_dropped_total" for device in ("switch", "hca")}
    assert exported == documented_metrics()


def test_the_alerts_use_only_metrics_that_exist():
    rules = (ROOT / "etc/prometheus/weft.rules.yml").read_text()
    used = re.findall(r"\b((?:weft|infiniband)_\w+?)(?:_bucket)?\b", rules)
    assert used and set(used) <= documented_metrics()


def test_only_the_master_polls_and_each_names_the_other(busy):
    standby = busy.standby.scrape_when(lambda scrape: scrape.value("weft_manager_ready"))
    assert standby.value("weft_manager_state", state="standby") == 1
    assert standby.value("weft_poll_requests_total") == 0 and not standby.series(SENT)
    own = busy.scrape().series("weft_manager_info")[0]
    assert standby.value("weft_other_manager_info", port_guid=own["port_guid"], priority=9, state="master") == 1
    assert "Only the master polls" in busy.standby.cli("top", check=False).stderr


def test_plain_and_compressed_scrapes_health_and_readiness(busy):
    for encoding in ("identity", "gzip;q=0", "deflate, GZIP;q=0.5"):
        assert SENT.encode() in fetch(busy.metrics_port, "/metrics", Accept_Encoding=encoding)[1]
    statuses = [fetch(busy.metrics_port, path)[0] for path in ("/healthz", "/readyz", "/v1/status")]
    assert statuses == [200, 200, 404]


def test_a_manager_with_its_port_down_is_healthy_but_not_ready(lab):
    fabric = lab.serve(lab.fabric("tree2 4"))
    fabric.cli("sim", "unplug", "node00000")
    daemon = lab.start(Watched, on=fabric, host="node00000")
    daemon.wait_for(lambda: fetch(daemon.metrics_port, "/healthz")[0] == 200)
    assert fetch(daemon.metrics_port, "/readyz")[0] == 503
    fabric.cli("sim", "plug", "node00000")
    daemon.wait_for(lambda: fetch(daemon.metrics_port, "/readyz")[0] == 200)


def test_a_scrape_sends_no_mad_and_a_reload_changes_the_detail(lab):
    daemon = lab.start(Watched, "--sim", lab.fabric("tree2 4")).polled()
    daemon.config_file.write_text("telemetry: {interval: 1h, detail: basic, adapters: false}\n")
    daemon.cli("reload")
    scrape = daemon.scrape_when(lambda scrape: "infiniband_hca_info" not in scrape.families)
    assert scrape.series(SENT) and "infiniband_switch_port_transmit_packets_total" not in scrape.families
    # A poll that was under way may end, and no other begins.
    assert [daemon.scrape() for _ in range(20)][-1].value("weft_polls_total") <= scrape.value("weft_polls_total") + 1


def test_a_refused_reload_is_an_alarm_for_prometheus_and_the_doctor(lab):
    daemon = lab.start(Watched, "--sim", lab.fabric("tree2 4")).polled()
    daemon.config_file.write_text("telemetry: {detail: ful}\n")
    assert "full" in daemon.cli("reload", check=False).stderr
    assert daemon.scrape().value("weft_alarm_info", kind="reload_refused") == 1
    assert daemon.findings()["alarm"]["sites"][0]["place"] == "reload_refused"


def test_an_observer_polls_and_clears_nothing(lab):
    ibsim = lab.ibsim(path := lab.fabric("tree2 4"))
    lab.opensm(on=ibsim).wait_until_up()
    guid = re.search(r'"S-(\w+)"\s+# "leaf002"', path.read_text())[1]
    ibsim.console(f'PerformanceSet "S-{guid}"[3] PortCounters.SymbolErrorCounter=65535')
    daemon = lab.start(Watched, "--observe", on=ibsim).polled()
    daemon.scrape_when(lambda scrape: scrape.value("weft_port_saturated_counters", guid=f"0x{guid}", port=3))
    scrape = daemon.fresh_scrape()
    assert scrape.value("weft_poll_clears_total") == scrape.value("weft_mad_requests_total", method="set") == 0
    assert "saturated_counter" in daemon.findings()


def test_a_fallback_names_both_engines_and_the_reason(lab):
    scrape = lab.start(Watched, "--sim", lab.fabric("torus 4 4 1"), "--engine", "minhop").polled().scrape()
    [engines] = scrape.series("weft_routing_engine_info", configured="minhop")
    assert engines["engine"] != "minhop" and "loop" in engines["reason"]
    assert scrape.value("weft_routing_fallback") == scrape.value("weft_routes_verified") == 1


def test_a_master_on_a_switch_is_named_and_raises_the_alarm_that_the_alert_needs(lab):
    ibsim = lab.ibsim(path := lab.fabric("tree2 4"))
    guid = re.search(r'"S-(\w+)"\s+# "spine001"', path.read_text())[1]
    lab.opensm("--priority", "14", on=ibsim, host=f"S-{guid}").wait_until_up()
    daemon = lab.start(Watched, on=ibsim, host=re.search(r'^Ca.*"(H-\w+)"', path.read_text(), re.M)[1])
    daemon.wait_for_state("standby")
    scrape = daemon.scrape_when(lambda scrape: scrape.value("weft_alarm_info", kind="foreign_master"))
    assert scrape.value("weft_other_manager_info", port_guid=f"0x{guid}", name="spine001", priority=14, state="master",
                        on_switch="true") == 1
    assert daemon.findings()["foreign_manager"]["sites"][0]["place"] == "spine001"


def test_only_silent_nodes_are_marked_and_healthy_ports_show_zeros(lab):
    daemon = lab.start(Watched, "--sim", lab.fabric("tree2 16")).polled()
    silent = {daemon.guid(name) for name in ("node00017", "node00101")}
    for guid in silent:
        daemon.cli("sim", "fault", "silent", guid)
    scrape = daemon.scrape_when(lambda scrape: silent == {
        node["guid"] for node in scrape.series("weft_node_answering") if node["value"] == 0}, "just those two")
    assert [port["value"] for port in scrape.series(SYMBOL_ERRORS)] == [0] * 24 * 16


def test_awkward_descriptions_give_valid_output_and_stay_apart(lab):
    awkward = [b"", b"", b"twin", b"twin", b"back\\slash 'x' <b>&amp;", b"caf\xe9 \xff\xfe", b"a} 1 \x1b[2J"]
    text = (path := lab.fabric("tree2 4")).read_bytes()
    for number, description in enumerate(awkward, 1):
        text = text.replace(b"node0000%d mlx5_0" % number, description)
    path.write_bytes(text)
    daemon = lab.start(Watched, "--sim", path).polled()
    scrape = daemon.scrape()
    run("promtool", "check", "metrics", input=scrape.text)
    names = {host["hca"] for host in scrape.series("infiniband_hca_info")}
    assert len(names) == 8 and "" not in names and awkward[4].decode() in names
    assert names <= {row[1] for row in json.loads(fetch(daemon.web_port, "/v1/map")[1])["nodes"]}
    assert "\x1b" not in daemon.cli("doctor").stdout + daemon.cli("counters", "leaf003").stdout + scrape.text


ERROR_COUNTERS = {
    "SymbolErrorCounter": ("symbol_error", 1234), "LinkErrorRecoveryCounter": ("link_error_recovery", 21),
    "LinkDownedCounter": ("link_downed", 22), "PortRcvErrors": ("receive_errors", 2345),
    "PortRcvRemotePhysicalErrors": ("receive_remote_physical_errors", 345),
    "PortRcvSwitchRelayErrors": ("receive_switch_relay_errors", 456), "PortXmitDiscards": ("transmit_discards", 567),
    "PortXmitConstraintErrors": ("transmit_constraint_errors", 23),
    "PortRcvConstraintErrors": ("receive_constraint_errors", 24),
    "LocalLinkIntegrityErrors": ("local_link_integrity_errors", 5),
    "ExcessiveBufferOverrunErrors": ("excessive_buffer_overrun_errors", 6), "VL15Dropped": ("vl15_dropped", 678),
}


class IbsimPort:
    """A switch port on the manager's way to most nodes, as ibsim's console, perfquery and Weft see it."""

    def __init__(self, lab):
        self.ibsim = lab.ibsim(lab.fabric("tree2 4"))
        self.daemon = lab.start(Watched, on=self.ibsim).polled()
        [uplink] = self.daemon.scrape().series("infiniband_switch_uplink_info", switch="leaf000", port=3)
        self.guid = uplink["guid"]

    def set(self, field, value):
        self.ibsim.console(f'PerformanceSet "S-{self.guid[2:]}"[3] PortCounters.{field}={value}')

    def perfquery(self, *options):
        text = self.ibsim.tool("perfquery", "-G", *options, self.guid, "3")
        return {name: int(value) for name, value in re.findall(r"^(\w+):\.+(\d+)$", text, re.M)}

    def exported(self, name, scrape=None):
        return (scrape or self.daemon.scrape()).value(f"infiniband_switch_port_{name}_total", guid=self.guid, port=3)

    def wait_for(self, name, value):
        self.daemon.wait_for(lambda: self.exported(name) == value, f"{name} to be {value}")


def test_counters_agree_with_perfquery(lab):
    port = IbsimPort(lab)
    for field, (name, value) in ERROR_COUNTERS.items():
        port.set(field, value)
    for field, (name, value) in ERROR_COUNTERS.items():
        port.wait_for(name, value)
    exported = {field: port.exported(name) for field, (name, _) in ERROR_COUNTERS.items()}
    assert exported.items() <= port.perfquery().items()

    before, scrape, after = port.perfquery("-x"), port.daemon.fresh_scrape(), port.perfquery("-x")
    for field, name, unit in [("PortXmitData", "transmit_data_bytes", 4), ("PortRcvData", "receive_data_bytes", 4),
                              ("PortXmitPkts", "transmit_packets", 1), ("PortRcvPkts", "receive_packets", 1)]:
        assert 0 < before[field] * unit <= port.exported(name, scrape) <= after[field] * unit, field


def test_a_total_keeps_counting_through_a_reset_and_through_saturation(lab):
    port = IbsimPort(lab)
    port.set("SymbolErrorCounter", 1000)
    port.wait_for("symbol_error", 1000)
    port.perfquery("-R")
    port.set("SymbolErrorCounter", 7)
    port.wait_for("symbol_error", 1007)

    port.set("SymbolErrorCounter", 65535)
    port.wait_for("symbol_error", 1000 + 65535)
    port.daemon.wait_for(lambda: port.perfquery()["SymbolErrorCounter"] == 0, "the full counter to be cleared")
    port.set("SymbolErrorCounter", 5)
    port.wait_for("symbol_error", 1000 + 65535 + 5)
