"""Times every call of the Python package on a small and a large input, and prints a table.

    python3 benches/python_features.py DATA_FOLDER

It needs the package, pandas and scikit-learn. The inputs are those of `features.py`.
"""

import argparse
import gzip
import pickle
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

import gbrnn


def calls(frame: pd.DataFrame, folder: Path) -> dict[str, Callable[[], object]]:
    model = gbrnn.load()
    texts = frame.text.tolist()
    path = folder / "texts.csv"
    frame.to_csv(path, index=False)
    predictions = model.predict(texts)
    classifier = gbrnn.Classifier(epochs=1, members=1)
    return {
        "`predict`, a list": lambda: model.predict(texts),
        "`predict`, a call for each text": lambda: [model.predict(text) for text in texts],
        "`predict`, with three targets": lambda: model.predict(
            texts, targets=["Apple", "Google", "Amazon"]
        ),
        "`predict`, a DataFrame": lambda: model.predict(frame),
        "`predict`, a CSV file": lambda: model.predict(path),
        "reading every label": lambda: [prediction.label for prediction in predictions],
        "`to_pandas`": predictions.to_pandas,
        "pickling and unpickling predictions": lambda: pickle.loads(pickle.dumps(predictions)),
        "`features`": lambda: model.features(texts),
        "`evaluate`": lambda: model.evaluate(frame, progress=False),
        "`explain`": lambda: model.explain(frame, progress=False),
        "`train`, 1 member, 1 epoch": lambda: gbrnn.train(
            frame, epochs=1, members=1, progress=False
        ),
        "`Classifier.fit`, the same": lambda: classifier.fit(texts, frame.label),
        "`Classifier.predict`": lambda: classifier.predict(texts),
        "`load`": gbrnn.load,
        "`save`": lambda: model.save(folder / "model.safetensors"),
        "pickling and unpickling the model": lambda: pickle.loads(pickle.dumps(model)),
    }


def measure(call: Callable[[], object]) -> str:
    """The median of five runs, or of three slow ones, in milliseconds."""
    times: list[float] = []
    while len(times) < (3 if sum(times) > 1 else 5):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return f"{1000 * statistics.median(times):,.1f}"


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("data", type=Path, help="the data folder")
    cli.add_argument("--large", type=int, default=45_000, help="the tweets in the large input")
    args = cli.parse_args()
    files = sorted(args.data.glob("tweets/messages/*.gz"))
    lines = [line.split("\t") for file in files for line in gzip.open(file, "rt")]
    rows = [(fields[1], fields[2].strip()) for fields in lines if fields[2].strip()]
    columns = {}
    for count in [100, args.large]:
        frame = pd.DataFrame(rows[:count], columns=["label", "text"])
        with tempfile.TemporaryDirectory() as folder:
            columns[count] = {name: measure(it) for name, it in calls(frame, Path(folder)).items()}
    print(f"| In milliseconds | 100 tweets | {args.large:,} |\n|---|--:|--:|")
    for name, small in columns[100].items():
        print(f"| {name} | {small} | {columns[args.large][name]} |")


if __name__ == "__main__":
    main()
