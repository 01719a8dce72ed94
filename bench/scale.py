#!/usr/bin/env python3
"""Time and memory of Weft and OpenSM from 648 to 43,904 hosts, as a table and a plot."""
import argparse
import subprocess
import tempfile
from pathlib import Path

from opensm import MANAGERS, medians, write_fabric

HOSTS = {"tree2 36": 648, "tree3 24": 3456, "tree3 36": 11664, "tree3 56": 43904}
PANELS = ("Bring-up, seconds", "One pulled cable, seconds", "Peak memory, MB")


def draw(rows: dict[str, list[list[float]]], path: Path) -> None:
    script = [f"${name} << END\n" + "".join(" ".join(map(str, row)) + "\n" for row in table) + "END"
              for name, table in rows.items()]
    script += ["set terminal svg size 1020,320 background 'white' font 'sans,12'", "set multiplot layout 1,3",
               "set logscale xy", "set grid", "set key top left", "set xlabel 'Hosts'", "set xrange [500:60000]",
               "set xtics (" + ",".join(map(str, HOSTS.values())) + ")", "set style data linespoints"]
    for column, title in enumerate(PANELS, start=2):
        script += [f"set title '{title}'", f"plot $opensm using 1:{column} title 'OpenSM' pt 5 lw 2 lc '#b45309', "
                   f"$weft using 1:{column} title 'Weft' pt 7 lw 2 lc '#1d4ed8'"]
    path.write_bytes(subprocess.check_output(["gnuplot"], input="\n".join(script).encode()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("build/scale.svg"))
    parser.add_argument("--opensm-up-to", type=int, default=max(HOSTS.values()), metavar="HOSTS",
                        help="OpenSM needs many minutes and 6 GB for the largest")
    parser.add_argument("--up-to", type=int, default=max(HOSTS.values()), metavar="HOSTS")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    rows: dict[str, list[list[float]]] = {name: [] for name in MANAGERS}
    print("manager", "hosts", *PANELS, sep=" | ")
    with tempfile.TemporaryDirectory() as folder:
        for shape, hosts in HOSTS.items():
            write_fabric(shape, fabric := Path(folder, "fabric.net"))
            for name in MANAGERS:
                if hosts > args.up_to or (name == "opensm" and hosts > args.opensm_up_to):
                    continue
                up, cut = medians(name, fabric, "up,cut", judge=False, runs=args.runs)
                rows[name].append([hosts, up["seconds"], cut["seconds"], cut["peak_mb"]])
                print(name, *rows[name][-1], sep=" | ", flush=True)
    draw(rows, args.plot)


if __name__ == "__main__":
    main()
