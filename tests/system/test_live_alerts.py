"""A real Prometheus on two real managers. The fabric's alerts fire at once here, so even a passing one would show."""
import json
import re
import urllib.parse

import yaml

from control import DEMO
from lab import ROOT, free_port
from monitoring import Watched, fetch
from test_replication import SECRET, in_sync, master


class Prometheus:
    def __init__(self, lab, daemons, name="weft-fabric"):
        rules = yaml.safe_load((ROOT / "etc/prometheus/weft.rules.yml").read_text())
        [group] = [group for group in rules["groups"] if group["name"] == name]
        for rule in group["rules"]:
            rule.pop("for", None)
        (lab.folder / "rules.yml").write_text(yaml.safe_dump({"groups": [group]}))
        targets = [f"127.0.0.1:{daemon.metrics_port}" for daemon in daemons]
        job = {"job_name": "weft", "static_configs": [{"targets": targets, "labels": {"fabric": "f"}}]}
        (lab.folder / "prometheus.yml").write_text(yaml.safe_dump({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "250ms"}, "rule_files": ["rules.yml"],
            "scrape_configs": [job]}))
        self.port = free_port()
        self.program = lab.program("prometheus", f"--config.file={lab.folder}/prometheus.yml",
                                   "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{self.port}")

    def get(self, path):
        status, body = fetch(self.port, f"/api/v1/{path}")
        return json.loads(body)["data"] if status == 200 else {}

    def query(self, expression):
        return self.get("query?" + urllib.parse.urlencode({"query": expression})).get("result", [])

    def wait_to_see(self, daemon):
        """Until it has taken in what the daemon's doctor finds now."""
        polls = daemon.polled().fresh_scrape().value("weft_polls_total")
        seen = f'weft_polls_total{{instance="127.0.0.1:{daemon.metrics_port}"}} > {polls}'
        self.program.wait_for(lambda: self.query(seen), "a scrape")

    def alerts(self):
        return [" ".join([alert["labels"]["alertname"], *alert["annotations"].values()])
                for alert in self.get("alerts")["alerts"]]


def test_alerts_name_their_places_and_announced_work_raises_none(lab):
    fabric, ports = lab.serve(DEMO), [free_port(), free_port()]
    (secret := lab.folder / "secret").write_text(SECRET)
    secret.chmod(0o600)
    peers = f"peers: [127.0.0.1:{ports[0]}, 127.0.0.1:{ports[1]}], secret_file: {secret}"
    configs = [f"replication: {{listen: 127.0.0.1:{port}, {peers}}}" for port in ports]
    first = lab.start(Watched, on=fabric, host="admin1", config=configs[0])
    master(first)
    second = lab.start(Watched, on=fabric, host="admin2", config=configs[1])
    prometheus = Prometheus(lab, [first, second])
    in_sync(first)

    def flap(daemon, port, times=3):
        for action in ("unplug", "plug") * times:
            fabric.cli("sim", action, port)
            daemon.cli("sweep")

    first.cli("maintenance", "begin", "spine1,leaf3,gpu01")
    flap(first, "spine1")
    flap(first, "leaf1:1")
    for words in ("unplug spine1", "unplug leaf3", "fault errors leaf2:1"):
        fabric.cli("sim", *words.split())
    prometheus.wait_to_see(first)
    first.kill()
    master(second)
    first.start()
    master(first)
    prometheus.wait_to_see(first)
    assert prometheus.query("max_over_time(ALERTS[1h])") == []

    flap(first, "leaf1:4")
    flap(first, "leaf2:23", 6)  # It is then held for 80 s, which outlasts the wait for the other alerts.
    for words in ("unplug spine2", "unplug storage1", "unplug leaf1:2", "unplug leaf1:24", "fault slow leaf1:5",
                  "fault errors leaf1:4", "fault errors leaf4:23", "fault silent 0x0002c90300a00120"):
        fabric.cli("sim", *words.split())
    wanted = [("WeftSwitchMissing", "spine2"), ("WeftHostMissing", "storage1"), ("WeftRailMissing", "gpu02"),
              ("WeftCableMissing", "leaf1:24 - spine4"), ("WeftCablingFault", "slow_link at leaf1:5 - gpu05"),
              ("WeftHostLinkFlapping", "leaf1:4 - gpu04"), ("WeftLinkHeld", "leaf2:23 - spine4"),
              ("WeftSilentNodes", "gpu07 mlx5_1"), ("WeftLinkErrors", "weft maintenance begin`, then.*leaf1:4 - gpu04"),
              ("WeftLinkErrors", "weft drain`, then.*leaf4:23 - spine4")]

    def all_fire():
        print(alerts := prometheus.alerts())
        return all(any(re.match(f"{name} .*{words}", alert) for alert in alerts) for name, words in wanted)
    prometheus.program.wait_for(all_fire, "every alert")
