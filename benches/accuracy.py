"""Trains every model of docs/accuracy.md, scores it on its test sets, and writes that page.

    python3 benches/accuracy.py target/release/gbrnn DATA_FOLDER

The folder is laid out as docs/data.md says. With --cache, a stopped run goes on where it was.
"""

import argparse
from dataclasses import dataclass, field
import json
from pathlib import Path
import re
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile

HERE = Path(__file__).parent
SEMEVAL = (
    "--train semeval2013/train.tsv --dev semeval2013/dev.tsv "
    "--test semeval2013/test-twitter.tsv --test semeval2013/test-sms.tsv"
)
# For each preset: its files as flags, and the metric of its test sets.
SETS = {
    "semeval2013": (SEMEVAL, "semeval_f1"),
    "mams": ("--train mams/train.xml --dev mams/dev.xml --test mams/test.xml", "accuracy"),
    "restaurants2014": (
        "--train restaurants2014/train.xml --test restaurants2014/test.xml",
        "accuracy",
    ),
    "dong2014": ("--train dong2014/train.raw --test dong2014/test.raw", "accuracy"),
    "sst": ("--train sst/train.txt --dev sst/dev.txt --test sst/test.txt", "root_accuracy"),
}
LEXICON_EXAMPLES = """extra=[
    {file="lexicons/nrc-hashtag-unigrams.txt.gz", kind="lexicon", most=5000},
    {file="lexicons/nrc-hashtag-bigrams.txt.gz", kind="lexicon", most=5000}]"""
FIRST_STAGE = """stage=[{data=[
    {file="tweets/emoticon-positive.txt.gz", label="positive"},
    {file="tweets/emoticon-negative.txt.gz", label="negative"},
    {file="sst/train.txt", label_map="0=negative,1=negative,2=neutral,3=positive,4=positive"}]}]"""
ADDITIONS = {
    "LEXICON_EXAMPLES": f"--set {shlex.quote(LEXICON_EXAMPLES)}",
    "FIRST_STAGE": f"--set {shlex.quote(FIRST_STAGE)}",
    "FROM_SCRATCH": "train --init none --set class_weights=none",
    "PAPER": "train paper --set vectors=vectors/glove-100d.txt.gz",
}


@dataclass
class Runner:
    gbrnn: Path
    data: Path
    cache: Path | None
    # For each command, its figure on each test set, and last its processor seconds.
    done: dict[str, list[float]] = field(default_factory=dict)

    def run(self, command: str, metric: str) -> list[float]:
        if command in self.done:
            return self.done[command]
        print(" ".join(command.split()), file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            out = ["--out", f"{folder}/model"] if command.startswith("train") else []
            words = [str(self.gbrnn), *shlex.split(command), "--data-dir", ".", "--json", *out]
            before = processor_seconds()
            result = subprocess.run(words, cwd=self.data, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(result.stderr)
        lines = [json.loads(line) for line in result.stdout.splitlines()]
        figures = [line[metric] for line in lines if "file" in line]
        self.done[command] = [*figures, processor_seconds() - before]
        if self.cache:
            self.cache.write_text(json.dumps(self.done, indent=1))
        return self.done[command]

    def cells(self, request: re.Match[str]) -> str:
        """Fills `{{SET SEEDS COMMAND}}` with a cell for each test set and one for the time."""
        name, seeds, command = request[1].split(maxsplit=2)
        files, metric = SETS[name]
        is_preset = command == f"train {name}"
        for key, flags in ADDITIONS.items():
            command = command.replace(key, flags)
        command += "" if is_preset else f" {files}"
        runs = [self.run(f"{command} --seed {seed + 1}", metric) for seed in range(int(seeds))]
        *tests, seconds = zip(*runs, strict=True)
        return " | ".join([*map(spread, tests), f"{statistics.mean(seconds):.0f}"])


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def spread(figures: tuple[float, ...]) -> str:
    deviation = f" ± {statistics.stdev(figures):.1f}" if len(figures) > 1 else ""
    return f"{statistics.mean(figures):.1f}{deviation}"


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("gbrnn", type=Path, help="the built command")
    cli.add_argument("data", type=Path, help="the data folder")
    cli.add_argument("--cache", type=Path, help="a JSON file for the figures of every run")
    cli.add_argument("--template", type=Path, default=HERE / "accuracy.template.md")
    cli.add_argument("--out", type=Path, default=HERE.parent / "docs" / "accuracy.md")
    args = cli.parse_args()
    runner = Runner(args.gbrnn.resolve(), args.data, args.cache)
    if args.cache and args.cache.exists():
        runner.done = json.loads(args.cache.read_text())
    args.out.write_text(re.sub(r"\{\{(.*?)\}\}", runner.cells, args.template.read_text()))


if __name__ == "__main__":
    main()
