"""Prints the runs of gbrnn in a results folder of gpu.sh as a Markdown table."""

import json
from pathlib import Path
import sys
from typing import Any

KEYS = ["mode", "batch_size", "members", "schedule", "trees", "tile_threads", "tile_rows"]


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def main() -> None:
    folder = Path(sys.argv[1])
    checked = read(folder / "check.jsonl")[0]
    runs = read(folder / "bench.jsonl")
    runs += [run for case in read(folder / "peers.jsonl") for run in case["runs"]["gbrnn"]]
    warning = ": a software adapter, so these are not GPU figures" if checked["software"] else ""
    print(f"\n{checked['device']} ({checked['driver']}){warning}\n")
    print(f"| {' | '.join(KEYS)} | sentences/s | GFLOP/s | whole ms | device ms |")
    print("|---" * (len(KEYS) + 4) + "|")
    for run in (run for run in runs if "error" not in run):
        device = f"{1e3 * run['device_seconds']:.1f}" if run["device_seconds"] else ""
        rate = f"{run['sentences_per_second']:,.0f} ± {run['stddev']:,.0f}"
        figures = [rate, f"{run['gflops']:.0f}", f"{1e3 * run['seconds']:.1f}", device]
        print(f"| {' | '.join([str(run[key]) for key in KEYS] + figures)} |")


if __name__ == "__main__":
    main()
