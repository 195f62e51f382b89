"""Writes the files behind the figures on long texts in docs/training.md.

    python3 benches/long_texts.py DATA_FOLDER OUT_FOLDER

Each document is a random draw of SST's positive and negative sentences. Training, dev and test
documents draw on SST's split of the same name, so they share no sentence.
"""

import argparse
import json
from pathlib import Path
import random
import re

CLASSES = {"0": "negative", "1": "negative", "3": "positive", "4": "positive"}
OPPOSITE = {"negative": "positive", "positive": "negative"}


def read_sentences(path: Path) -> dict[str, list[str]]:
    sentences: dict[str, list[str]] = {label: [] for label in OPPOSITE}
    for tree in path.read_text(encoding="utf-8").splitlines():
        if tree[1] in CLASSES:
            sentences[CLASSES[tree[1]]].append(" ".join(re.findall(r" ([^() ]+)\)", tree)))
    return sentences


def write(path: Path, rows: list[tuple[str, str]]) -> None:
    lines = [json.dumps({"text": text, "label": label}) + "\n" for text, label in rows]
    path.write_text("".join(lines), encoding="utf-8")


def documents(
    sentences: dict[str, list[str]], labels: list[str], length: int, agreeing: float
) -> list[tuple[str, str]]:
    """In each document, the share `agreeing` of the sentences has the document's label."""
    rng = random.Random(1)
    own = round(length * agreeing)
    rows = []
    for label in labels:
        drawn = rng.sample(sentences[label], own)
        drawn += rng.sample(sentences[OPPOSITE[label]], length - own)
        rng.shuffle(drawn)
        rows.append((" ".join(drawn), label))
    return rows


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("data", type=Path, help="the data folder")
    cli.add_argument("out", type=Path, help="where to write the files")
    cli.add_argument("--length", type=int, default=25, help="sentences in a document")
    cli.add_argument("--agreeing", type=float, default=0.75, help="the share with its label")
    args = cli.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    balanced = ["positive", "negative"] * 200
    for split in ["train", "dev", "test"]:
        sentences = read_sentences(args.data / "sst" / f"{split}.txt")
        singles = [(text, label) for label, texts in sentences.items() for text in texts]
        write(args.out / f"sentences-{split}.jsonl", singles)
        for name, labels, length, agreeing in [
            ("long", balanced, args.length, args.agreeing),
            ("skewed", (["positive"] * 3 + ["negative"]) * 100, args.length, args.agreeing),
            ("even", balanced[:100], 100, 0.5),
        ]:
            rows = documents(sentences, labels, length, agreeing)
            write(args.out / f"{name}-{split}.jsonl", rows)


if __name__ == "__main__":
    main()
