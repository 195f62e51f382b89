"""Decides what the model trains on, and how often."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import TypeVar

import corpora
import phrases
from example import Example, Part, from_offsets, is_held_out
from grammar import Grammar
from names import Names, is_name
from notation import fill, read_sentences
from vocabulary import MIN_COUNT, Usage

HERE = Path(__file__).parent
T = TypeVar("T")

# Texts of each source in an epoch. A smaller source repeats, with other names each time.
COUNTS = {
    "dmaste": 30_000,
    "dynasent": 48_000,
    "finentity": 2_000,
    "goemotions": 140_000,
    "hu-liu": 10_000,
    "mams": 24_000,
    "newsmtsc": 40_000,
    "pros-cons": 50_000,
    "sentfin": 19_000,
    "sentihood": 8_000,
    "tsa-md": 4_500,
    "vader-ratings": 36_000,
    "lexicon": 12_000,
    "reactions": 120_000,
    "digressions": 12_000,
    "sentences": 200_000,
    "text": 180_000,
    "basic": 140_000,
}
# The sets whose capitalized targets are names, and the names' kind.
NAME_KINDS = {
    "finentity": "company",
    "newsmtsc": "person",
    "sentfin": "company",
    "sentihood": "place",
}
SIGNS = {"+": 22, "-": 22, "0": 12, "?": 44}
# The share of texts whose marked names become the placeholder. The others keep real names, which
# a fine-tuned model sees.
MASKED = 0.7
# The share of the public whole texts that get a target too.
TARGETED = 0.8
# The share of written sentences that get a neutral public sentence before or after them.
PADDED = 0.15
# The share of texts that are dressed as posts. Real posts with links and tags are often neutral.
DRESSED: dict[str | None, float] = {"negative": 0.3, "neutral": 0.45, "positive": 0.3}
# The lowest score, on the lexicons' scales of 4 and 5, that counts as a label.
STRONG = 1.2

NEGATION = re.compile(r"\b(not|no|never|without)\b|n['’]t", re.I)
CONTRAST = re.compile(r"\b(but|though|although|however|except|than|while|yet)\b", re.I)
PRONOUN = re.compile(r"\b(it|this|that|he|she|they)(?= (is|was|are|were|has|looks)\b|'s\b)", re.I)
NOUN_PHRASE = re.compile(
    r"\b(the|this|that|my|your|his|her|their|our) [a-z]{3,}"
    r"(?=[,.!?]|$| (is|was|are|has|will|in|on|at|for|to|and|with)\b)"
    r"|\b(him|them|it|this)(?=[,.!?]|$)",
    re.I,
)
OWN_TOPIC = re.compile(r"\b(the|my|our|your) \w+( \w+)? (is|was|are|were)\b", re.I)
CAPITALIZED = re.compile(r"(?<=[a-z] )[A-Z][a-z]{2,}( [A-Z][a-z]+)*\b")


class Mix:
    def __init__(self, data: Path, seed: int) -> None:
        self.data = data
        self.random = Random(seed)
        self.public = corpora.read_all(data)
        training = {name: split(examples)[0] for name, examples in self.public.items()}
        self.scores = phrases.read_scores(data)
        # Its `neutral` means that no emotion was shown, which is also true of "Lazy as hell".
        # Longer comments stay, and teach that an opinion word alone does not make an opinion.
        training["goemotions"] = [
            e for e in training["goemotions"] if e.label != "neutral" or not self.is_loaded(e.text)
        ]
        self.training = training

        rules = phrases.collect(training, self.scores)
        named = (e for name in NAME_KINDS if name != "sentihood" for e in training[name])
        targets = {s.text for e in named for s in e.spans if is_name(s.text) and len(s.text) < 20}
        others = sorted(targets) + [word.capitalize() for word in rules["word"]]
        self.names = Names(HERE / "names.txt", others, self.random)

        lines = list(read_sentences(HERE / "sentences", self.names.kinds))
        self.sentences = [line for line in lines if not is_held_out(line)]
        self.held_out_sentences = [line for line in lines if is_held_out(line)]

        news = training["newsmtsc"] + training["sentfin"]
        self.news_mentions = [e for e in news if is_mention(e) and len(e.text) < 130]
        self.written_mentions = [s for s in self.sentences if is_mention(fill(s, self.names))]

        self.asides = rules["aside"]
        self.aspects = {term.lower() for term, n in Counter(rules["dishes"]).items() if n > 1}
        self.grammar = Grammar(HERE / "grammar")
        for name, texts in (rules | {"handle": self.names.made_up[:50]}).items():
            self.grammar.add_literals(name, texts)

    def training_set(self) -> Iterator[Example]:
        for example in self.examples():
            yield self.names.mask(example) if self.random.random() < MASKED else example

    def examples(self) -> Iterator[Example]:
        for name, examples in self.training.items():
            for example in self.take(examples, COUNTS[name]):
                yield self.vary_public(name, example)
        strong = [term for term, score in self.scores.items() if abs(score) >= STRONG]
        for term in self.take(strong, COUNTS["lexicon"]):
            yield Example((Part(term),), "positive" if self.scores[term] > 0 else "negative")
        for line in self.take(self.sentences, COUNTS["sentences"]):
            yield self.pad(fill(line, self.names))
        yield from self.reactions(COUNTS["reactions"])
        yield from self.digressions(COUNTS["digressions"])
        for rule in ("text", "basic"):
            for sign in self.random.choices(list(SIGNS), list(SIGNS.values()), k=COUNTS[rule]):
                yield self.construct(rule, sign)

    def reactions(self, count: int) -> Iterator[Example]:
        """A neutral mention beside a comment without a topic, whose label the target takes."""
        comments = [
            e
            for e in self.training["goemotions"] + self.training["vader-ratings"]
            if is_comment(e.text) and not OWN_TOPIC.search(e.text)
        ]
        comments += [e for e in comments if e.label == "neutral"]
        for comment in self.take(comments, count):
            yield self.beside_mention(comment, comment.label)

    def digressions(self, count: int) -> Iterator[Example]:
        """A neutral mention beside a comment on something else, which leaves the target neutral."""
        comments = [
            e
            for name in ("dynasent", "goemotions", "vader-ratings")
            for e in self.training[name]
            if is_comment(e.text) and OWN_TOPIC.match(e.text)
        ]
        for comment in self.take(comments, count):
            yield self.beside_mention(comment, "neutral")

    def beside_mention(self, comment: Example, target_label: str | None) -> Example:
        if self.random.random() < 0.5:
            mention = self.names.swap(self.random.choice(self.news_mentions), None)
        else:
            mention = fill(self.random.choice(self.written_mentions), self.names)
        parts = [Part(part.text, part.label and target_label) for part in mention.parts]
        if self.random.random() < 0.6:
            parts.append(Part(f"{ending(mention.text)} {comment.text}"))
        else:
            parts.insert(0, Part(f"{comment.text}{ending(comment.text)} "))
        return self.dress_as_post(Example(tuple(parts), comment.label))

    def construct(self, rule: str, sign: str) -> Example:
        text = self.grammar.expand(rule + sign, self.random)
        if rule == "basic" and text[-1] not in ".?!":
            text += self.random.choice([".", ".", "", "", "!"])
        if self.random.random() < 0.7:
            text = re.sub(r"(^|[.!?] )[a-z]", lambda match: match[0].upper(), text)
        return fill(f"{sign} {text}", self.names)

    def dev_sets(self) -> dict[str, list[Example]]:
        public = [e for examples in self.public.values() for e in split(examples)[1][:300]]
        return {
            "public": public,
            "sentences": [
                self.names.mask(fill(line, self.names)) for line in self.held_out_sentences * 2
            ],
        }

    def usage(self) -> Usage:
        texts = [example.text for examples in self.training.values() for example in examples]
        texts += [re.sub(r"\{.*?\}", "", line) for line in self.sentences]
        # A word of the grammar is common in training, even if only one rule has it.
        texts += [
            p.read_text(encoding="utf-8") for p in sorted((HERE / "grammar").glob("*.txt"))
        ] * MIN_COUNT
        listed = (name for names in self.names.lists.values() for name in names)
        return Usage(texts, listed, self.scores)

    def opinion_words(self) -> list[str]:
        """Adjectives that the lexicons lack, such as "slow". A capital does not make them names."""
        texts = [example.text for examples in self.training.values() for example in examples]
        graded = phrases.count_adjectives(texts + self.sentences)
        uses = phrases.count(r"[a-z]+", texts)
        # A noun follows "very" or "too" only by accident, and so in few of its uses.
        return sorted(w for w, n in graded.items() if 50 * n > uses[w] > 2 and w not in self.scores)

    def is_loaded(self, text: str) -> bool:
        words = re.findall(r"\w+", text.lower())
        return len(words) < 6 and abs(sum(self.scores.get(word, 0) for word in words)) > 2

    def take(self, items: Sequence[T], count: int) -> list[T]:
        repeats, rest = divmod(count, len(items))
        return list(items) * repeats + self.random.sample(items, rest)

    def vary_public(self, name: str, example: Example) -> Example:
        if name in NAME_KINDS:
            example = self.names.swap(example, NAME_KINDS[name])
            labels = {span.label for span in example.spans}
            # Market moves are facts to a general reader, so only news about people lends polarity.
            if labels == {"neutral"} or (name == "newsmtsc" and len(labels) == 1):
                example = replace(example, label=labels.pop())
            return self.dress_as_post(example)
        if example.spans:
            return example
        if name in ("dynasent", "pros-cons") and (marked := self.mark_aspects(example)).spans:
            return marked
        if "[NAME]" in example.text or self.random.random() < TARGETED:
            example = self.give_target(example)
        else:
            example = self.mark_scored_word(example)
        return example if name == "pros-cons" else self.dress_as_post(example)

    def mark_aspects(self, example: Example) -> Example:
        """Gives a review sentence's label to the aspects in it, unless it has a contrast."""
        if CONTRAST.search(example.text):
            return example
        spans = [
            (*word.span(), example.label)
            for word in re.finditer(r"\w+", example.text)
            if word[0].lower() in self.aspects and example.label
        ]
        return from_offsets(example.text, spans[:2], example.label)

    def mark_scored_word(self, example: Example) -> Example:
        """Labels a lexicon's word as a phrase, if it agrees with the text and is not negated."""
        if example.label == "neutral" or NEGATION.search(example.text):
            return example
        sign = 1 if example.label == "positive" else -1
        spans = [
            (*word.span(), example.label)
            for word in re.finditer(r"\w+", example.text)
            if sign * self.scores.get(word[0].lower(), 0) >= STRONG and example.label
        ]
        return from_offsets(example.text, spans[:1], example.label)

    def dress_as_post(self, example: Example) -> Example:
        """Adds mentions, hashtags and links, which the public sets have few of."""
        if self.random.random() >= DRESSED.get(example.label, DRESSED["negative"]):
            return example
        opening = fill("? " + self.grammar.expand("opening", self.random), self.names).text
        closing = fill("? " + self.grammar.expand("closing", self.random), self.names).text
        parts = (Part(f"{opening} ".lstrip()), *example.parts, Part(f" {closing}".rstrip()))
        return replace(example, parts=parts)

    def give_target(self, example: Example) -> Example:
        """Puts a name where a whole text's topic probably is, and gives it the text's label."""
        text = example.text
        name = self.names.draw()
        places = [*CAPITALIZED.finditer(text), *PRONOUN.finditer(text), *NOUN_PHRASE.finditer(text)]
        places = list(re.finditer(r"\[NAME\]", text)) or [
            place for place in places if place[0].split()[-1].lower() not in self.scores
        ]
        if places:
            found = self.random.choice(places)
            before, after = text[: found.start()], text[found.end() :]
        else:
            before, after = self.random.choice(
                [("", f": {text}"), ("", f" - {text}"), ("", f", {text}"), (f"{text} ", "")]
            )
        after = re.sub(r"\[NAME\]", lambda _: self.names.draw("person"), after)
        return Example((Part(before), Part(name, example.label), Part(after)), example.label)

    def pad(self, example: Example) -> Example:
        if self.random.random() >= PADDED:
            return example
        aside = self.random.choice(self.asides)
        if example.text[-1] in ".!?" and self.random.random() < 0.5:
            return replace(example, parts=(*example.parts, Part(f" {aside}")))
        return replace(example, parts=(Part(f"{aside} "), *example.parts))


def is_mention(example: Example) -> bool:
    """Whether the text has one target, and no opinion."""
    labels = [span.label for span in example.spans]
    return labels == ["neutral"] and example.label in (None, "neutral")


def is_comment(text: str) -> bool:
    """Whether the text is short, and names nobody."""
    return len(text) < 90 and "[NAME]" not in text and not CAPITALIZED.search(text)


def ending(text: str) -> str:
    return "." if text[-1].isalnum() else ""


def split(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """The texts to train on, and the held-out ones."""
    sides: tuple[list[Example], list[Example]] = ([], [])
    for example in examples:
        sides[is_held_out(example.text)].append(example)
    return sides
