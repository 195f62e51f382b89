"""Expands the constructions in grammar/ into the notation of notation.py.

name:            Starts a rule. Each line below it is an alternative.
3* text          An alternative that is three times as likely.
<name>           Expands a rule.
<a|b c|>         One of these; they may nest, or be empty.
name^:           Adds to both `name+` and `name-`. In its references and targets, `^` is the
                 rule's sign and `!` the opposite one.
\\< \\>            The characters themselves.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

# Literal text, a rule's name in angle brackets, or a choice among sequences.
Item = str | list[list["Item"]]

TOKEN = re.compile(r"\\.|<[a-z]+[-+0?]?>|[<|>]|[^\\<|>]+")
VARIABLE_SIGN = re.compile(r"(?<=[{\[])[\^!]|(?<=[a-z])[\^!](?=>)")
OPPOSITE = {"+": "-", "-": "+"}


class Grammar:
    def __init__(self, folder: Path) -> None:
        self.rules: dict[str, list[list[Item]]] = defaultdict(list)
        for path in sorted(folder.glob("*.txt")):
            self._read(path)

    def add_literals(self, name: str, texts: Iterable[str]) -> None:
        self.rules[name] += [[text] for text in texts if not re.search(r"[][<>{}]", text)]

    def expand(self, name: str, random: Random) -> str:
        text = " ".join(self._expand(f"<{name}>", random).split())
        text = re.sub(r" (?=[,.!?;]|: |'[sd]\b)", "", text)
        return re.sub(r"\ba (?=[aeio])", "an ", re.sub(r"(\[[-+0]) ", r"\1", text))

    def _expand(self, item: Item, random: Random) -> str:
        if isinstance(item, str):
            if not item.startswith("<"):
                return item.removeprefix("\\")
            if item[1:-1] not in self.rules:
                raise ValueError(f"the grammar has no rule {item}")
            item = self.rules[item[1:-1]]
        return "".join(self._expand(child, random) for child in random.choice(item))

    def _read(self, path: Path) -> None:
        name = ""
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if re.fullmatch(r"[a-z]+[-+0?^]?:", line):
                name = line[:-1]
            elif line and not line.startswith("# "):
                try:
                    self._add(name, line)
                except ValueError as error:
                    raise ValueError(f"{path}:{number}: {error}") from None

    def _add(self, name: str, line: str) -> None:
        if name.endswith("^"):
            for sign in OPPOSITE:
                signs = {"^": sign, "!": OPPOSITE[sign]}
                self._add(name[:-1] + sign, VARIABLE_SIGN.sub(lambda m: signs[m[0]], line))
            return
        weighted = re.match(r"(\d+)\* (.*)", line)
        weight, body = (int(weighted[1]), weighted[2]) if weighted else (1, line)
        tokens = iter([*TOKEN.findall(body), ">"])
        choice = parse_choice(tokens)
        if len(choice) > 1 or next(tokens, None):
            raise ValueError("a | or > is outside angle brackets")
        self.rules[name] += choice * weight


def parse_choice(tokens: Iterator[str]) -> list[list[Item]]:
    """Reads up to and including the closing bracket."""
    options: list[list[Item]] = [[]]
    for token in tokens:
        if token == ">":
            return options
        if token == "|":
            options.append([])
        else:
            options[-1].append(parse_choice(tokens) if token == "<" else token)
    raise ValueError("a < is not closed")
