#!/usr/bin/env python3
"""Weft beside OpenSM on one ibsim fabric: bring-up, a pulled cable, its return, a host, a restart and path queries."""
import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
WEFTD = (ROOT / os.environ.get("WEFT_BUILD", "build")).resolve() / "bin/weftd"
MANAGERS = {
    "weft": [str(WEFTD), "--state-dir", "{dir}", "--metrics", "off"],
    "opensm": ["/usr/sbin/opensm", "-R", "ftree", "-A", "--maxsmps", "64", "-f", "{dir}/log"],
}
FAULTS = ("inactive_ports", "lids_changed", "bad_lids", "broken_pairs", "broken_to_switch", "broken_to_manager",
          "credit_loop", "pairs_moved_needlessly")
WORST_OF_RUNS = (*FAULTS, "refused", "wrong", "unanswered")
Step = dict[str, Any]


def write_fabric(shape: str, path: Path) -> None:
    with path.open("w") as file:
        subprocess.run([sys.executable, ROOT / "bench/tools/mkfabric", *shape.split()], stdout=file, check=True)


def measure(manager: str, fabric: Path, steps: str, judge: bool) -> list[Step]:
    """Each step's figures. They go to standard error as they come, since a run takes minutes."""
    options = ["--steps", steps, "--patience", "3600", *([] if judge else ["--no-judge"])]
    command = [sys.executable, str(ROOT / "bench/tools/fabriclab"), str(fabric), *options, "--", *MANAGERS[manager]]
    results = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as lab:
        for line in lab.stdout or ():
            print(manager, line, end="", file=sys.stderr)
            results.append(json.loads(line))
    if lab.returncode != 0:
        sys.exit(f"{manager} did not finish; see above")
    return results


def medians(manager: str, fabric: Path, steps: str, judge: bool, runs: int) -> list[Step]:
    """The median of each figure, but the worst of each fault. Only the first run is judged, since that is slow."""
    def merged(name: str, same: tuple[Step, ...]) -> Any:
        values = [step[name] for step in same if name in step]
        return max(values) if name in WORST_OF_RUNS else statistics.median_low(values)

    results = [measure(manager, fabric, steps, judge and run == 0) for run in range(runs)]
    return [{name: merged(name, same) for name in same[0]} for same in zip(*results)]


def in_words(step: Step) -> str:
    if "seconds" not in step:
        return ", ".join(f"{value} {name}" for name, value in step.items() if name != "step")
    words = [f"{step['seconds']:.3f} s", f"{step['table_sets']} table writes"]
    if "peak_mb" in step:
        words += [f"{step['gets'] + step['sets']} SMPs", f"{step['peak_mb']} MB"]
    if step.get("load_bound"):
        words.append(f"load {step['max_link_load'] / step['load_bound']:.3f} of the bound")
    return ", ".join(words + [f"{fault} {step[fault]}" for fault in FAULTS if step.get(fault)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fabric", nargs="?", default="tree3 36", help="a topology file, or a shape of `weft generate`")
    parser.add_argument("--steps", default="up,cut,mend,host,restart,paths,storm", help="see bench/tools/fabriclab")
    parser.add_argument("--no-judge", action="store_true", help="do not check the tables after each step")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fabric = Path(args.fabric)
        if not fabric.is_file():
            write_fabric(args.fabric, fabric := Path(folder, "fabric.net"))
        runs = [medians(manager, fabric, args.steps, not args.no_judge, args.runs) for manager in MANAGERS]
    for ours, theirs in zip(*runs):
        ratio = f": {theirs['seconds'] / ours['seconds']:.1f} times as fast" if ours.get("seconds") else ""
        print(f"{ours['step']}{ratio}\n  Weft    {in_words(ours)}\n  OpenSM  {in_words(theirs)}")


if __name__ == "__main__":
    main()
