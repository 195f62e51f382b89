"""Times every feature of the command on a small and a large input, and prints a table.

    python3 benches/features.py target/release/gbrnn DATA_FOLDER

The inputs are made from the SemEval 2015-17 messages under tweets/messages, 100 and 45,000 of
them. It writes 1.1 GB to a temporary folder. `benches/library.rs` times the library's calls.
"""

import argparse
import csv
import gzip
import html
import json
import os
from pathlib import Path
import random
import shlex
import statistics
import subprocess
import tempfile
import time

# In a command, @ stands for `small` or `large`. The model of the first row serves the later ones.
FEATURES = {
    "train `paper`, 1 epoch": "train paper --train @.csv --vectors GLOVE --epochs 1 --out @.paper",
    "train, the defaults, 1 epoch": "train --train @.csv --epochs 1 --out @.default",
    "predict `--json`, `english`": "predict english @.txt --json",
    "compress": "compress @.default --out @.compressed",
    "sweep, 4 trials of 1 epoch": "sweep --train @.csv --epochs 1 --vary l2=0,1e-5,1e-4,1e-3",
    "baseline": "baseline --train @.csv",
    "parse": "parse @.txt",
    "predict `--json`, `paper`": "predict large.paper @.txt --json",
    "predict `--json`, the defaults": "predict large.default @.txt --json",
    "predict `--features`, `paper`": "predict large.paper @.txt --features",
    "eval, CSV": "eval large.paper @.csv",
    "eval, JSON lines": "eval large.paper @.jsonl",
    "eval, Label Studio": "eval large.paper @.json",
    "eval, SemEval rows": "eval large.paper @.tsv",
    "eval, aspect XML": "eval large.paper @.xml",
    "eval, target lines": "eval large.paper @.raw",
    "eval, trees": "eval large.paper @.trees",
    "explain, to a page": "explain large.paper @.csv --out page.html",
    "load 2 MB or 1 GB of GloVe": "train paper --train small.csv --vectors @.glove --epochs 0",
    "predict `--text`, `paper`": "predict @.paper --text 'Android beats iOS'",
    "predict `--text`, the defaults": "predict @.default --text 'Android beats iOS'",
}


def write_inputs(stem: Path, rows: list[tuple[str, str]]) -> None:
    def write(extension: str, text: str) -> None:
        stem.with_suffix(extension).write_text(text)

    with stem.with_suffix(".csv").open("w", newline="") as file:
        csv.writer(file).writerows([("label", "text"), *rows])
    write(".txt", "".join(f"{text}\n" for _, text in rows))
    write(".jsonl", "".join(json.dumps({"text": t, "label": label}) + "\n" for label, t in rows))
    write(".tsv", "".join(f"1\t{label}\t{text}\n" for label, text in rows))
    number = {"negative": -1, "neutral": 0, "positive": 1}
    write(".raw", "".join(f"$T$ {text}\nit\n{number[label]}\n" for label, text in rows))
    term = '<aspectTerms><aspectTerm from="0" to="2" polarity="{}"/></aspectTerms>'
    sentences = (f"<sentence><text>it {html.escape(t)}</text>{term.format(c)}" for c, t in rows)
    write(".xml", f"<sentences>{'</sentence>'.join(sentences)}</sentence></sentences>")
    tasks = [
        {"data": {"text": text}, "annotations": [{"result": [{"value": {"choices": [label]}}]}]}
        for label, text in rows
    ]
    write(".json", json.dumps(tasks))


def write_glove(path: Path, words: int) -> None:
    rows = [" ".join(f"{random.gauss(0, 0.4):.5f}" for _ in range(300)) for _ in range(100)]
    with path.open("w") as file:
        file.writelines(f"word{word} {rows[word % 100]}\n" for word in range(words))


def measure(command: list[str], folder: Path) -> str:
    """The median time of five runs, or of three slow ones, and the peak memory."""
    times: list[float] = []
    while len(times) < (3 if sum(times) > 1 else 5):
        started, quiet = time.perf_counter(), subprocess.DEVNULL
        report = ["/usr/bin/time", "-f", "%M"]
        done = subprocess.run(report + command, cwd=folder, stdout=quiet, stderr=subprocess.PIPE)
        times.append(time.perf_counter() - started)
        if done.returncode != 0:
            raise SystemExit(done.stderr.decode())
    return f"{statistics.median(times):.2f} s, {int(done.stderr.split()[-1]) / 1000:.0f} MB"


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("gbrnn", type=os.path.abspath, help="the built command")
    cli.add_argument("data", type=Path, help="the data folder")
    args = cli.parse_args()
    files = sorted(args.data.glob("tweets/messages/*.gz"))
    lines = [line.split("\t") for file in files for line in gzip.open(file, "rt")]
    rows = [(fields[1], fields[2].strip()) for fields in lines if fields[2].strip()]
    glove = shlex.quote(str(args.data.resolve() / "vectors/glove-100d.txt.gz"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size, count, words in [("small", 100, 800), ("large", 45_000, 400_000)]:
            write_inputs(folder / size, rows[:count])
            write_glove(folder / f"{size}.glove", words)
            with (folder / f"{size}.trees").open("w") as trees:
                parse = [args.gbrnn, "parse", f"{size}.csv"]
                subprocess.run(parse, cwd=folder, stdout=trees, stderr=subprocess.DEVNULL)
        print("| | Small | Large |\n|---|--:|--:|")
        for feature, command in FEATURES.items():
            sized = [command.replace("@", it).replace("GLOVE", glove) for it in ["small", "large"]]
            cells = [measure([args.gbrnn, *shlex.split(one)], folder) for one in sized]
            print(f"| {feature} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
