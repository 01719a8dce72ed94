#!/usr/bin/env python3
"""A scrape, a poll beside `ibqueryerrors --data`, and what polling and scraping cost a repair, all on one ibsim.

A repair is timed from outside, from pulling an uplink to the last table write. Cables are pulled with polling off,
in the middle of a poll, and at a random moment with a poll and a scrape every second.
"""
import argparse
import http.client
import json
import os
import random
import re
import runpy
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = (ROOT / os.environ.get("WEFT_BUILD", "build")).resolve() / "bin"
TOOLS = ROOT / "bench/tools"
TABLE_SETS, LAST_TABLE_SET = 2, 4  # Places in fabriclab's counters.


def timed(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"telemetry: gave up waiting for {what}")
        time.sleep(0.1)


def wait_until_steady(figure: Callable[[], object]) -> None:
    before = None
    while before != (before := figure()):
        time.sleep(0.3)


class Daemon:
    """weftd on a fabriclab's ibsim."""

    def __init__(self, lab: Any) -> None:
        self.lab = lab
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.config = lab.dir / "weft.yaml"
        self.config.write_text("telemetry: {poll: never}\n")
        lab.measure(lambda: lab.start([str(PROGRAMS / "weftd"), "--state-dir", "{dir}/state", "--config",
                                       str(self.config), "--metrics", f"127.0.0.1:{self.port}"]))

    def configure(self, telemetry: str) -> None:
        self.config.write_text(f"telemetry: {{{telemetry}}}\n")
        subprocess.run([PROGRAMS / "weft", "--state-dir", self.lab.dir / "state", "reload"], check=True,
                       stdout=subprocess.DEVNULL)

    def response(self, encoding: str) -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("GET", "/metrics", headers={"Accept-Encoding": encoding, "Connection": "close"})
        return connection.getresponse()

    def scrape(self, encoding: str = "gzip") -> int:
        """Reads all of it, and returns its size."""
        with self.response(encoding) as response:
            buffer = bytearray(1 << 20)
            return sum(iter(lambda: response.readinto(buffer), 0))

    def metric(self, series: str) -> float:
        """One of those that come before the ports'."""
        with self.response("identity") as response:
            found = re.search(b"\n" + re.escape(series.encode()) + rb" (\S+)", response.read(1 << 15))
        return float(found[1]) if found else 0

    @contextmanager
    def scraped_every_second(self) -> Iterator[None]:
        done = threading.Event()

        def scrape_until_done() -> None:
            while not done.wait(1 - timed(self.scrape)):
                pass
        thread = threading.Thread(target=scrape_until_done)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def rest(self) -> None:
        self.configure("poll: never")
        wait_until_steady(self.lab.cpu)

    def repair_seconds(self, cable: str) -> float:
        before, began = self.lab.counters()[TABLE_SETS], time.monotonic()
        self.lab.console(f"Unlink {cable}")
        wait_until(lambda: self.lab.counters()[TABLE_SETS] > before, "a repair")
        wait_until_steady(lambda: self.lab.counters()[TABLE_SETS])
        return float(self.lab.counters()[LAST_TABLE_SET] / 1e9 - began)


def measure_polls(daemon: Daemon, rounds: int) -> dict[str, Any]:
    lab = daemon.lab
    lab.tool("ibnetdiscover", "--cache", "cache")
    seconds: dict[str, list[float]] = {"poll": [], "ibqueryerrors": [], "ibqueryerrors_cached": [], "serialise": [],
                                       "scrape_gzip": [], "scrape_plain": []}
    for _ in range(rounds):
        seconds["ibqueryerrors"].append(timed(lambda: lab.tool("ibqueryerrors", "--data")))
        seconds["ibqueryerrors_cached"].append(
            timed(lambda: lab.tool("ibqueryerrors", "--data", "--load-cache", "cache")))
        daemon.configure("interval: 5s")
        wait_until(lambda: daemon.metric("weft_last_poll_duration_seconds"), "a poll")
        seconds["poll"].append(daemon.metric("weft_last_poll_duration_seconds"))
        seconds["serialise"].append(daemon.metric("weft_last_serialisation_duration_seconds"))
        seconds["scrape_gzip"].append(timed(daemon.scrape))
        seconds["scrape_plain"].append(timed(lambda: daemon.scrape("identity")))
        text = daemon.response("identity").read()
        size = {"ports": int(daemon.metric('weft_polled_ports{result="read"}')),
                "series": text.count(b"\n") - text.count(b"\n#") - 1,
                "plain_mb": round(len(text) / 1e6, 1), "gzip_mb": round(daemon.scrape() / 1e6, 1)}
        daemon.rest()
    medians = {name: statistics.median(values) for name, values in seconds.items()}
    return {**size, **{f"{name}_seconds": round(value, 3) for name, value in medians.items()},
            "poll_speedup": round(medians["ibqueryerrors"] / medians["poll"], 1)}


def measure_repairs(daemon: Daemon, cuts: int) -> dict[str, Any]:
    chance = random.Random(1)
    seconds: dict[str, list[float]] = {"quiet": [], "in_a_poll": [], "every_second": []}

    def cut(kind: str, cable: str) -> None:
        if kind == "quiet":
            time.sleep(0.1)
            return seconds[kind].append(daemon.repair_seconds(cable))
        daemon.configure("interval: 1s")
        if kind == "every_second":
            wait_until(lambda: daemon.metric("weft_last_poll_duration_seconds"), "a poll")
        with daemon.scraped_every_second():
            time.sleep(chance.uniform(1, 2) if kind == "every_second" else 0.1)
            seconds[kind].append(daemon.repair_seconds(cable))

    # A new cable each time, so that none goes down often enough to be held.
    cables = chance.sample(daemon.lab.cables("S"), cuts * len(seconds))
    for cable, kind in zip(cables, list(seconds) * cuts):
        cut(kind, cable)
        daemon.rest()
        daemon.lab.console(f"ReLink {cable}")
        time.sleep(1)
        wait_until_steady(daemon.lab.cpu)
    medians = {kind: statistics.median(values) for kind, values in seconds.items()}
    return {**{f"repair_{kind}_ms": round(1000 * value, 1) for kind, value in medians.items()},
            **{f"slowdown_{kind}_percent": round(100 * (medians[kind] / medians["quiet"] - 1))
               for kind in ("in_a_poll", "every_second")}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fabric", type=Path, help="a topology file; by default a generated tree of 26,364 ports")
    parser.add_argument("--polls", type=int, default=3)
    parser.add_argument("--cuts", type=int, default=11, help="of each kind")
    args = parser.parse_args()
    with tempfile.NamedTemporaryFile(suffix=".net") as generated:
        if not args.fabric:
            subprocess.run([sys.executable, TOOLS / "mkfabric", "tree3", "26"], stdout=generated, check=True)
        lab = runpy.run_path(str(TOOLS / "fabriclab"))["Lab"](args.fabric or Path(generated.name))
    try:
        daemon = Daemon(lab)
        if args.polls:
            print(json.dumps(measure_polls(daemon, args.polls)), flush=True)
        if args.cuts:
            print(json.dumps(measure_repairs(daemon, args.cuts)), flush=True)
    finally:
        lab.close()


if __name__ == "__main__":
    main()
