"""Makes names look alike to the network, by editing a model's word vectors."""

import json
import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterable

from model_file import ModelFile
from names import PLACEHOLDER

# Factors for the pretrained vectors. They are not 0, so that fine-tuning can still use them.
NAME_SCALE = 0.1
FRAGMENT_SCALE = 0.3
UNSEEN_SCALE = 0.5
# A word needs this many uses in lower case to keep its learned row.
MIN_COUNT = 3

SUFFIXES = {f"##{suffix}" for suffix in "less est er ier iest ful able ly ed ing ness".split()}
WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*")


class Usage:
    """How the texts spell each word, which tells names from ordinary words."""

    def __init__(
        self, texts: Iterable[str], listed: Iterable[str], scored: Collection[str]
    ) -> None:
        self.lower: Counter[str] = Counter()
        self.capitalized: Counter[str] = Counter()
        for text in texts:
            self.lower.update(word for word in WORD.findall(text) if word.islower())
            # A capital after a word in lower case is neither a sentence's start nor a title's.
            inner = re.findall(r"\b[a-z]+,? ([A-Z]\w*[a-z]\w*)", text)
            self.capitalized.update(word.lower() for word in inner)
        self.names = list(listed)
        self.listed = {
            w.lower() for name in self.names for w in WORD.findall(name) if not w.islower()
        }
        self.scored = scored

    def is_name(self, word: str) -> bool:
        if word in self.scored or word == "i" or not word[0].isalpha():
            return False
        return self.capitalized[word] + 25 * (word in self.listed) > self.lower[word]

    def proper_names(self) -> list[str]:
        """The listed names with capitals, in lower case unless they are ordinary words too."""

        def spelling(name: str) -> str:
            words = name.lower().split()
            is_ordinary = all(self.lower[word] > self.capitalized[word] for word in words)
            return name if is_ordinary else name.lower()

        return sorted({spelling(name) for name in self.names if not name.islower()})

    def scale(self, piece: str) -> float:
        if piece.startswith("##"):
            return 1 if piece in SUFFIXES else FRAGMENT_SCALE
        if self.is_name(piece):
            return NAME_SCALE
        if piece.isalpha() and not self.lower[piece] and piece not in self.scored and piece != "i":
            return UNSEEN_SCALE
        return 1

    def keeps_row(self, word: str) -> bool:
        if word in self.scored or word in ("i", PLACEHOLDER.lower()):
            return True
        if WORD.fullmatch(word):
            return self.lower[word] >= MIN_COUNT and not self.is_name(word)
        # Punctuation, clitics, emoticons and placeholders stay; most hashtags and mentions go.
        return not re.match(r"[#@]\w|\w.{3}", word)


def shrink_names(model: ModelFile, usage: Usage) -> None:
    pieces = json.loads(model.tensors["pieces.tokenizer"].data)["model"]["vocab"]
    table = model.tensors["embed.pieces"]
    rows = table.rows()
    for piece, row in pieces.items():
        scale = usage.scale(piece)
        rows[row] = array("f", [scale * x for x in array("f", rows[row])]).tobytes()
    table.set_rows(rows)


def drop_rows(model: ModelFile, usage: Usage) -> None:
    """Removes the learned rows of names and rare words, which then count as unknown."""
    words = model.tensors["vocab"].data.decode().split("\n")
    kept = [row for row, word in enumerate(words) if usage.keeps_row(word)]
    learned = model.tensors["embed.learned"]
    rows = learned.rows()
    learned.set_rows([rows[row] for row in kept])
    model.tensors["embed.fixed"].shape[0] = len(kept)
    vocab = model.tensors["vocab"]
    vocab.data = "\n".join(words[row] for row in kept).encode()
    vocab.shape = [len(vocab.data)]
    model.metadata["trained_words"] = str(len(kept))
