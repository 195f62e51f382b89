"""A labelled text, in a form whose targets are easy to replace."""

import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Part:
    """A stretch of text. One with a label is a span."""

    text: str
    label: str | None = None


@dataclass(frozen=True)
class Example:
    parts: tuple[Part, ...]
    label: str | None = None

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts)

    @property
    def spans(self) -> list[Part]:
        return [part for part in self.parts if part.label]

    def to_json(self) -> str:
        spans = []
        start = 0
        for part in self.parts:
            end = start + len(part.text)
            if part.label:
                spans.append({"start": start, "end": end, "label": part.label})
            start = end
        return json.dumps({"text": self.text, "label": self.label, "spans": spans})


def from_offsets(
    text: str, spans: Iterable[tuple[int, int, str]], label: str | None = None
) -> Example:
    """Of spans that overlap, keeps the first."""
    parts = []
    done = 0
    for start, end, span_label in sorted(spans):
        if start >= done and text[start:end].strip():
            parts += [Part(text[done:start]), Part(text[start:end], span_label)]
            done = end
    return Example((*parts, Part(text[done:])), label)


def letters(text: str) -> str:
    """What copies of a text have in common, whatever their case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", text.lower())


def is_held_out(text: str) -> bool:
    """True for one text in 12, whatever the seed and the other texts are."""
    return zlib.crc32(letters(text).encode()) % 12 == 0


def write_jsonl(path: Path, examples: Iterable[Example]) -> None:
    path.write_text("".join(example.to_json() + "\n" for example in examples), encoding="utf-8")
