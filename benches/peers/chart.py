"""Draws throughput against batch size, from a file that `compare.py --batch-sizes` wrote.

    python3 benches/peers/chart.py runs.jsonl docs/throughput.svg

It needs matplotlib.
"""

import json
from pathlib import Path
import sys

import matplotlib.pyplot as plt

# Okabe and Ito's colours, each with a marker of its own.
LINES = {
    "gbrnn": ("gbrnn", "#0072b2", "o"),
    "tuned": ("PyTorch, tuned", "#d55e00", "s"),
    "manual": ("PyTorch, manual", "#009e73", "^"),
}


def main() -> None:
    results = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    sizes = [result["runs"]["gbrnn"][0]["batch_size"] for result in results]
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
    for key, (name, colour, marker) in LINES.items():
        rates = [result["sentences_per_second"].get(key) for result in results]
        axes.plot(sizes, rates, color=colour, marker=marker, label=name)
    axes.set(xscale="log", xlabel="sentences in a batch", ylabel="sentences a second")
    axes.set_xticks(sizes, map(str, sizes))
    axes.set_ylim(bottom=0)
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(sys.argv[2], metadata={"Date": None})


if __name__ == "__main__":
    main()
