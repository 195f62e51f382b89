"""Times and scores the built-in model beside VADER, fastText and MiniLM, each on one thread.

    pip install . -r benches/peers/prediction-requirements.txt
    python3 benches/peers/prediction.py target/release/gbrnn DATA_FOLDER

All start from raw text. They are scored on scoring/tweets.jsonl.gz, and timed in turns on SemEval
tweets from tweets/messages. fastText and MiniLM first learn from those of 2015 and 2016, which
takes a few minutes, once.
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
import gzip
import json
import os
from pathlib import Path
import re
from statistics import mean, median
import subprocess
import time

# The libraries read these when they are imported.
os.environ.update(RAYON_NUM_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import classifiers  # noqa: E402
from classifiers import Classifier, Labelled  # noqa: E402

CACHE = Path(__file__).parents[2] / "target" / "peers-prediction"
TIMED = ["2015test", "2016dev", "2016devtest", "2016train"]
TRAINING = [*TIMED, "2016test"]
# One timed tweet in so many is also labelled alone.
SINGLE_STEP = 5
# MiniLM is slow, so it gets one in so many of either.
MINILM_STEP = 20


def read_test(data: Path) -> Labelled:
    with gzip.open(data / "scoring" / "tweets.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [(record["label"], record["text"]) for record in map(json.loads, lines)]


def read_messages(data: Path, names: list[str]) -> Labelled:
    rows = []
    for name in names:
        path = data / "tweets" / "messages" / f"twitter-{name}-A.tsv.gz"
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            rows += [line.strip().split("\t")[1:3] for line in lines]
    return [(label, text) for label, text in rows]


def untested(rows: Labelled, test: Labelled) -> Labelled:
    """The test set has some of these tweets, with other links, mentions and escapes."""

    def start(text: str) -> str:
        return re.sub(r"\\u\w{4}|&\w+;|http\S+|@\w+|[^a-z]", "", text.lower())[:40]

    tested = {start(text) for _, text in test}
    return [(label, text) for label, text in rows if start(text) not in tested]


@contextmanager
def piped(command: Path) -> Iterator[Classifier]:
    """Writes each line to a running `gbrnn predict`, and waits for its answer."""
    words = [str(command), "predict", "english", "--json", "--format", "text", "--threads", "1"]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        words, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, encoding="utf-8"
    ) as process:

        def label(text: str) -> str:
            assert process.stdin and process.stdout
            print(" ".join(text.splitlines()), file=process.stdin, flush=True)
            return str(json.loads(process.stdout.readline())["label"])

        yield lambda texts: [label(text) for text in texts]


def accuracy(classify: Classifier, test: Labelled) -> float:
    labels = classify([text for _, text in test])
    return 100 * mean(given == right for given, (right, _) in zip(labels, test, strict=True))


def seconds(classify: Classifier, texts: list[str]) -> float:
    start = time.perf_counter()
    classify(texts)
    return time.perf_counter() - start


def milliseconds_alone(classify: Classifier, texts: list[str]) -> float:
    return 1000 * median(seconds(classify, [text]) for text in texts)


def spread(values: list[float], form: str) -> str:
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("gbrnn", type=Path, help="the built command")
    cli.add_argument("data", type=Path, help="a folder with scoring/ and tweets/messages/")
    cli.add_argument("--rounds", type=int, default=9)
    args = cli.parse_args()

    test = read_test(args.data)
    training = untested(read_messages(args.data, TRAINING), test)
    texts = [text for _, text in read_messages(args.data, TIMED)]
    CACHE.mkdir(parents=True, exist_ok=True)
    # Each timing loads its classifier anew, so that nothing is cached from the same tweets.
    loaders: dict[str, Callable[[], Classifier]] = {
        "gbrnn `english`": classifiers.english,
        "VADER": classifiers.vader,
        "fastText": lambda: classifiers.fast_text(training, CACHE),
        "MiniLM": lambda: classifiers.minilm(training, CACHE),
    }
    accuracies = {name: accuracy(load(), test) for name, load in loaders.items()}

    rates: dict[str, list[float]] = {name: [] for name in loaders}
    latencies: dict[str, list[float]] = {name: [] for name in [*loaders, "pipe"]}
    for _ in range(args.rounds):
        for name, load in loaders.items():
            share = texts[:: MINILM_STEP if name == "MiniLM" else 1]
            rates[name].append(len(share) / seconds(load(), share))
            latencies[name].append(milliseconds_alone(load(), share[::SINGLE_STEP]))
        with piped(args.gbrnn) as pipe:
            latencies["pipe"].append(milliseconds_alone(pipe, texts[::SINGLE_STEP]))

    print("| | Accuracy | Tweets a second | Over VADER's | Milliseconds for one |")
    print("|---|--:|--:|--:|--:|")
    for name, rate in rates.items():
        ratios = [own / vader for own, vader in zip(rate, rates["VADER"])]
        cells = [spread(rate, ",.0f"), spread(ratios, ".2f"), spread(latencies[name], ".3f")]
        print(f"| {name} | {accuracies[name]:.1f} | {' | '.join(cells)} |")
    print(f"| `gbrnn predict`, through a pipe | | | | {spread(latencies['pipe'], '.3f')} |")


if __name__ == "__main__":
    main()
