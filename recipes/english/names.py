"""Draws names, and swaps them into the public sets."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from example import Example, Part

ONSETS = "b br c ch d dr f fl g gr h j k kr l m n p pl qu r s sh sk st t tr v w x y z zh".split()
VOWELS = "a e i o u a e i o oo ai ee y".split()
ENDINGS = "|||n|x|r|l|s|k|m|ly|ify|io|ex|son|ski|ton|tech|soft|ov|ez|ia|DB|Hub|Box".split("|")
SUFFIXES = "Pro|Plus|Max|Mini|Lite|One|2|3|7|10|360|X|XL|2.0|Inc|Group|City|Go|Cloud".split("|")

# What the finished model reads in place of a marked name.
PLACEHOLDER = "Xname"


def read_lists(path: Path) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.endswith(":"):
            names = lists.setdefault(line[:-1], [])
        elif line and not line.startswith("# "):
            names += line.split(", ")
    return lists


def make_up(random: Random) -> str:
    syllables = (random.choice(ONSETS) + random.choice(VOWELS) for _ in range(random.randint(1, 2)))
    return ("".join(syllables) + random.choice(ENDINGS)).capitalize()


class Names:
    """`others` are names of no particular kind, and common words that serve as names."""

    def __init__(self, path: Path, others: Sequence[str], random: Random) -> None:
        self.lists = read_lists(path)
        self.descriptions = self.lists.pop("description")
        self.kinds = list(self.lists)
        self.others = others
        # Each spelling gets a learned row, so their number is limited.
        self.made_up = [make_up(random) for _ in range(2000)]
        self.random = random
        self.drawn: set[str] = set()

    def draw(self, kind: str | None = None) -> str:
        random = self.random
        of_kind = self.lists[kind or random.choice(self.kinds)]
        of_any_kind = self.lists[random.choice(self.kinds)]
        pools = [of_kind, of_any_kind, self.made_up, self.others]
        name = random.choice(random.choices(pools, [45, 15, 12, 28])[0])
        joined = re.sub(r"\W", "", name)
        spellings = {
            f"{name} {random.choice(SUFFIXES)}": 4,
            f"{name} {random.choice(self.others)}": 4,
            f"@{joined}": 3,
            f"#{joined}": 3,
            name.upper(): 2,
            name.lower(): 14,
            name: 70,
        }
        name = random.choices(list(spellings), list(spellings.values()))[0]
        self.drawn.add(name)
        return name

    def swap(self, example: Example, kind: str | None) -> Example:
        """Replaces each capitalized target, and its other mentions, by a random name."""
        targets = dict.fromkeys(span.text for span in example.spans if is_name(span.text))
        return rename(example, {target: self.draw(kind) for target in targets})

    def mask(self, example: Example) -> Example:
        """Replaces each target that `draw` gave, and its other mentions, by the placeholder."""
        return rename(example, {s.text: PLACEHOLDER for s in example.spans if s.text in self.drawn})


def rename(example: Example, new: dict[str, str]) -> Example:
    def renamed(text: str) -> str:
        if text in new:
            return new[text]
        if mentioned := [rf"\b{re.escape(old)}\b" for old in new if old in text]:
            return re.sub("|".join(mentioned), lambda match: new[match[0]], text)
        return text

    return replace(example, parts=tuple(Part(renamed(p.text), p.label) for p in example.parts))


def is_name(text: str) -> bool:
    return text[0].isupper() and text.lower() not in {"he", "she", "his", "her", "i", "it", "they"}
