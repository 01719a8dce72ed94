#!/usr/bin/env python3
"""The processor time that weftd uses on ibsim while nothing changes and nobody asks it anything."""
import argparse
import runpy
import tempfile
import time
from pathlib import Path

from opensm import ROOT, WEFTD, write_fabric

FIRST_POLLS_SECONDS = 25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", nargs="?", default="tree3 36", help="as for `weft generate`")
    parser.add_argument("--seconds", type=float, default=60)
    args = parser.parse_args()
    with tempfile.NamedTemporaryFile(suffix=".net") as fabric:
        write_fabric(args.shape, Path(fabric.name))
        lab = runpy.run_path(str(ROOT / "bench/tools/fabriclab"))["Lab"](Path(fabric.name))
    try:
        lab.measure(lambda: lab.start([str(WEFTD), "--state-dir", "{dir}", "--metrics", "127.0.0.1:0"]))
        time.sleep(FIRST_POLLS_SECONDS)
        before = lab.cpu()
        time.sleep(args.seconds)
        print(f"{args.shape}: {100 * (lab.cpu() - before) / args.seconds:.2f}% of a core")
    finally:
        lab.close()


if __name__ == "__main__":
    main()
