"""Reads the public data sets."""

import gzip
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from example import Example, Part, from_offsets, letters

OPEN_SETS = (
    "dmaste",
    "dynasent",
    "finentity",
    "goemotions",
    "hu-liu",
    "newsmtsc",
    "pros-cons",
    "sentfin",
    "sentihood",
    "tsa-md",
    "vader-ratings",
)


def read_all(data: Path) -> dict[str, list[Example]]:
    sets = {name: list(read_jsonl(data / "open" / f"{name}.jsonl.gz")) for name in OPEN_SETS}
    sets["dmaste"] = [s for review in sets["dmaste"] for s in labelled_sentences(review)]
    sets["mams"] = read_mams(data)
    return sets


def read_jsonl(path: Path) -> Iterator[Example]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            spans = [(span["start"], span["end"], span["label"]) for span in record["spans"]]
            yield from_offsets(record["text"], spans, record.get("label"))


def read_absa(path: Path) -> Iterator[Example]:
    for sentence in ElementTree.parse(path).iter("sentence"):
        terms = [term.attrib for term in sentence.iter("aspectTerm")]
        spans = [(int(term["from"]), int(term["to"]), term["polarity"]) for term in terms]
        yield from_offsets(sentence.findtext("text", ""), spans)


def read_mams(data: Path) -> list[Example]:
    """Leaves out a sentence that starts or ends like one of the Restaurants test set."""

    def ends(example: Example) -> set[str]:
        text = letters(example.text)
        return {text[:40], text[-40:]}

    test = {end for e in read_absa(data / "restaurants2014" / "test.xml") for end in ends(e)}
    return [e for e in read_absa(data / "mams" / "train.xml") if not ends(e) & test]


def labelled_sentences(review: Example) -> Iterator[Example]:
    """Cuts a DMASTE review into sentences, and joins its "don 't" and "non -vegan"."""
    sentences: list[list[Part]] = [[]]
    for part in review.parts:
        text = re.sub(r" (?='(?:t|s|m|d|ve|re|ll)\b|-\w)", "", part.text)
        first, *rest = [text] if part.label else re.split(r"(?<= [.!?]) (?=\w|$)", text)
        sentences[-1].append(replace(part, text=first))
        sentences += [[Part(text)] for text in rest]
    examples = (Example(tuple(parts)) for parts in sentences)
    return (example for example in examples if example.spans)
