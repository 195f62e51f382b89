"""Collects words and phrases from the public sets, so that constructions sound less alike."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from example import Example

LEXICONS = ("vader.txt", "afinn.txt")
SIGNS = {"positive": "+", "negative": "-"}


def read_scores(data: Path) -> dict[str, float]:
    rows = (
        line.split("\t")
        for name in LEXICONS
        for line in (data / "lexicons" / name).read_text(encoding="utf-8").splitlines()
    )
    return {row[0]: float(row[1]) for row in rows}


def collect(sets: dict[str, list[Example]], scores: dict[str, float]) -> dict[str, list[str]]:
    """The alternatives of the rules that the grammar leaves to the recipe."""
    texts = [example.text for examples in sets.values() for example in examples]
    rules = {
        "word": [
            word
            for word, _ in count(r"\b[a-z]{4,}\b", texts).most_common(9000)[400:]
            if word not in scores and not word.endswith(("ly", "ed"))
        ],
        "adjunct": [
            phrase
            for phrase in count(
                r"\b(?:for|in|with|on|at|when|during)(?: [a-z]+){2,5}(?=[,.])", texts
            )
            if not any(word in scores or word in ("not", "no", "than") for word in phrase.split())
        ],
        "clause": list(count(r"\b(?:i|we|you|they|there)(?: [a-z']+){4,11}(?=[,.])", texts)),
        "aside": [
            e.text
            for e in sets["dynasent"]
            if e.label == "neutral" and len(e.text) < 90 and e.text.endswith(".")
        ],
        "dishes": [span.text for e in sets["mams"] for span in e.spans],
    }
    adjectives = count_adjectives(texts)
    for label, sign in SIGNS.items():
        factor = 1 if sign == "+" else -1
        rules[f"scored{sign}"] = [w for w in adjectives if factor * scores.get(w, 0) >= 1.5]
        rules[f"review{sign}"] = [
            e.text.strip(" .!")
            for e in sets["pros-cons"] + sets["dynasent"]
            if e.label == label and 15 < len(e.text) < 80
        ]
    return rules


def count_adjectives(texts: Iterable[str]) -> Counter[str]:
    pattern = r"\b(?:very|so|too|pretty|extremely|quite|a bit|a little) ([a-z]+)(?= ?[,.!]| and)"
    return count(pattern, texts)


def count(pattern: str, texts: Iterable[str]) -> Counter[str]:
    regex = re.compile(pattern)
    return Counter(found for text in texts for found in regex.findall(text.lower()))
