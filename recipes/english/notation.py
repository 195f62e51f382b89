"""The notation of sentences/ and of what the grammar produces.

A line of sentences/ is the text's label (`+`, `-`, `0`, or `?` for none), a space, and the text.

    {+app}           A random name of a kind in names.txt, as a positive target; also `-` and `0`.
    {+app1}          Slots with the same kind and digit are one name. All others differ.
    {+x}, {+any}     Of one random kind for the whole text; of a random kind for each slot.
    {place}          A name that is no target.
    [-battery life]  A target or a phrase with exactly these words.
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from example import Example, Part
from names import Names

LABELS = {"+": "positive", "-": "negative", "0": "neutral"}
MARK = re.compile(r"\{([-+0]?)([a-z]+)(\d?)\}|\[([-+0])([^][{}]+)\]")
DETERMINER = re.compile(r"\b(the|a|an|my|our|your|this|that|new|old|his|her|their) $", re.I)
# The share of slots that get words such as "this app" in place of a name.
DESCRIBED = 0.12


def read_sentences(folder: Path, kinds: Collection[str]) -> Iterator[str]:
    for path in sorted(folder.glob("*.txt")):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if not line or line.startswith("# "):
                continue
            if fault := find_fault(line, kinds):
                raise ValueError(f"{path}:{number}: {fault}")
            yield line


def find_fault(line: str, kinds: Collection[str]) -> str | None:
    if not re.match(r"[-+0?] \S", line):
        return "a line must start with +, -, 0 or ?, and a space"
    if re.search(r"[][{}]", MARK.sub("", line)):
        return "a bracket is not part of a target"
    marks = list(MARK.finditer(line))
    if any(mark[2] and mark[2] not in kinds for mark in marks):
        return "a slot's kind is not in names.txt"
    if line[0] == "?" and not marks:
        return "nothing is labelled"
    return None


def fill(line: str, names: Names, described: float = DESCRIBED) -> Example:
    random = names.random
    kinds = {"x": random.choice(names.kinds), "any": None}
    chosen: dict[str, str] = {}
    parts = []
    done = 2
    for mark in MARK.finditer(line):
        sign, kind, digit, words_sign, words = mark.groups()
        before = line[done : mark.start()]
        slot = kind + digit if digit else str(mark.start())
        while kind and slot not in chosen:
            if random.random() < described and not DETERMINER.search(before):
                name = random.choice(names.descriptions)
            else:
                name = names.draw(kinds.get(kind, kind))
            if name.lower() not in map(str.lower, chosen.values()):
                chosen[slot] = name
        parts += [Part(before), Part(words or chosen[slot], LABELS.get(sign or words_sign))]
        done = mark.end()
    return Example((*parts, Part(line[done:])), LABELS.get(line[0]))
