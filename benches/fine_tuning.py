"""Writes the training and held-out sets on which the defaults were chosen.

    python3 benches/fine_tuning.py DATA_FOLDER OUT_FOLDER

All are cut from training files, so no test set has a part in the choice.
"""

import argparse
import json
from pathlib import Path
import random
import re
from typing import Any
from xml.etree import ElementTree

Example = dict[str, Any]


def shuffled(examples: list[Example], seed: int) -> list[Example]:
    examples = examples.copy()
    random.Random(seed).shuffle(examples)
    return examples


def split(examples: list[Example], labels: int) -> tuple[list[Example], list[Example]]:
    """The first sentences that have so many labels, and the rest."""
    count = 0
    while labels > 0:
        labels -= len(examples[count]["spans"])
        count += 1
    return examples[:count], examples[count:]


def restaurants(data: Path) -> tuple[list[Example], list[Example]]:
    """Sentences with the polarity of their aspects, and those of one topic with that topic."""
    aspects: list[Example] = []
    topics: list[Example] = []
    for sentence in ElementTree.parse(data / "restaurants2014/train.xml").getroot():
        text = sentence.findtext("text")
        terms = [term.attrib for term in sentence.iter("aspectTerm")]
        spans = [
            {"start": int(term["from"]), "end": int(term["to"]), "label": term["polarity"]}
            for term in terms
            if term["polarity"] != "conflict"
        ]
        if spans:
            aspects.append({"text": text, "spans": spans})
        categories = list(sentence.iter("aspectCategory"))
        if len(categories) == 1:
            topics.append({"text": text, "label": categories[0].get("category")})
    return aspects, topics


def skewed(data: Path) -> tuple[list[Example], list[Example]]:
    """Film reviews of which 5% are negative, under class names that say nothing."""
    reviews = [
        {
            "text": " ".join(re.findall(r"\(\d ([^()]+)\)", tree)),
            "label": "keep" if tree[1] > "2" else "flag",
        }
        for tree in (data / "sst/train.txt").read_text(encoding="utf-8").splitlines()
        if tree[1] != "2"
    ]
    reviews = shuffled(reviews, 1)
    common = [review for review in reviews if review["label"] == "keep"]
    rare = [review for review in reviews if review["label"] == "flag"]
    return shuffled(common[:1900] + rare[:100], 2), common[1900:3610] + rare[100:190]


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("data", type=Path, help="the data folder")
    cli.add_argument("out", type=Path, help="where to write the sets")
    args = cli.parse_args()

    aspects, topics = restaurants(args.data)
    topics = shuffled(topics, 1)
    held_out, rest = split(shuffled(aspects, 9), 1000)
    sets = {f"aspects-300-{seed}": split(shuffled(aspects, seed), 300) for seed in (1, 2, 3)}
    sets["aspects"] = rest, held_out
    sets["topics-300"] = topics[900:1200], topics[:900]
    sets["topics"] = topics[900:], topics[:900]
    sets["skewed"] = skewed(args.data)

    args.out.mkdir(parents=True, exist_ok=True)
    for name, parts in sets.items():
        for suffix, examples in zip(["", "-held-out"], parts, strict=True):
            lines = "".join(json.dumps(example) + "\n" for example in examples)
            (args.out / f"{name}{suffix}.jsonl").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    main()
