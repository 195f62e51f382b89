"""Measures how often a target keeps its label when only the names change."""

import argparse
import json
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random

from example import Example
from mix import HERE, Mix, split
from names import Names, is_name, rename
from notation import fill

SWAPS = 20
# These are in no list, so training never swapped them in.
UNSEEN = """Zendesk, Trivago, Kazakhstan, Reykjavik, Nakamura, Oluwaseun, Margaret Atwood,
Greta Thunberg, Aston Villa, Lamborghini, Mountain Dew, Sennheiser, OCaml, Nextcloud, Blorptex,
Quibbly, Xanthe, Fairphone 4, Black Mirror, gnocchetti, wechsler, zorin os, @dana_k, @NHSuk,
#TeamFoo, #brunchclub, KLM, Hootsuite, Angela Rayner, Ouagadougou"""


def predict(gbrnn: Path, model: Path, examples: Sequence[Example]) -> list[list[str]]:
    """The labels of each example's spans."""
    command: list[str | Path] = [gbrnn, "predict", model, "--format", "jsonl", "--json"]
    lines = "".join(example.to_json() + "\n" for example in examples)
    output = subprocess.check_output([*command, "--backend", "cpu"], input=lines, encoding="utf-8")
    return [
        [span["label"] for span in json.loads(line)["spans"]] for line in output.split("\n")[:-1]
    ]


def stability(labels: list[list[str]]) -> float:
    """Over all pairs of versions of one target, the percentage with the same label."""
    same = pairs = 0
    for start in range(0, len(labels), SWAPS):
        for versions in zip(*labels[start : start + SWAPS]):
            same += sum(count * (count - 1) for count in Counter(versions).values())
            pairs += SWAPS * (SWAPS - 1)
    return 100 * same / pairs


def swap_targets(example: Example, names: Names) -> Example:
    return rename(example, {s.text: names.draw() for s in example.spans if s.text in names.drawn})


class UnseenNames(Names):
    def __init__(self, random: Random) -> None:
        super().__init__(HERE / "names.txt", [], random)

    def draw(self, kind: str | None = None) -> str:
        name = self.random.choice(UNSEEN.replace("\n", " ").split(", "))
        self.drawn.add(name)
        return name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("gbrnn", type=Path, help="the gbrnn command")
    parser.add_argument("model", type=Path)
    args = parser.parse_args()

    mix = Mix(args.data, seed=2)
    written = {
        rule: [f"? {mix.grammar.expand(rule + sign, mix.random)}" for sign in "+-0??" * 100]
        for rule in ("basic", "text")
    }
    written["sentences"] = mix.held_out_sentences
    news = [e for e in split(mix.public["newsmtsc"])[1] if all(is_name(s.text) for s in e.spans)]
    for title, names in [("listed", mix.names), ("unseen", UnseenNames(mix.random))]:
        sets = {}
        for name, lines in written.items():
            texts = [fill(line, names, 0) for line in lines if re.search(r"\{[-+0]", line)]
            sets[name] = [swap_targets(text, names) for text in texts for _ in range(SWAPS)]
        sets["news"] = [names.swap(example, "person") for example in news for _ in range(SWAPS)]
        sets["sentences, unmarked names too"] = [
            fill(line, names, 0)
            for line in written["sentences"]
            if "{" in line
            for _ in range(SWAPS)
        ]
        for name, examples in sets.items():
            percent = stability(predict(args.gbrnn, args.model, examples))
            print(f"{name}, {title} names: {percent:.1f}% of swaps, {len(examples) // SWAPS} texts")


if __name__ == "__main__":
    main()
