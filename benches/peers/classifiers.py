"""Sentiment classifiers, each as a function from a list of raw texts to their labels.

The two that learn are trained on `(label, text)` pairs, and keep the result in a folder.
"""

from collections.abc import Callable
from pathlib import Path
import re

import fasttext
import gbrnn
from huggingface_hub import hf_hub_download
import numpy as np
import onnxruntime
from sklearn.linear_model import LogisticRegression
from tokenizers import Tokenizer
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

Classifier = Callable[[list[str]], list[str]]
Labelled = list[tuple[str, str]]

MINILM = "Xenova/all-MiniLM-L6-v2"
MINILM_BATCH = 8
WORD = re.compile(r"[\w']+|\S")


def english() -> Classifier:
    model = gbrnn.load()
    return lambda texts: [str(prediction.label) for prediction in model.predict(texts)]


def vader() -> Classifier:
    """With the thresholds that its authors give."""
    analyzer = SentimentIntensityAnalyzer()

    def label(text: str) -> str:
        score = analyzer.polarity_scores(text)["compound"]
        return "positive" if score >= 0.05 else "negative" if score <= -0.05 else "neutral"

    return lambda texts: [label(text) for text in texts]


def fast_text(training: Labelled, folder: Path) -> Classifier:
    """Words and bigrams in 10 dimensions, as its paper has for sentiment."""

    def tokenized(text: str) -> str:
        return " ".join(WORD.findall(text.lower()))

    file = folder / "fasttext.bin"
    if not file.exists():
        lines = folder / "fasttext.txt"
        rows = (f"__label__{label} {tokenized(text)}\n" for label, text in training)
        lines.write_text("".join(rows), encoding="utf-8")
        # With under 10 threads, fastText 0.9.3 leaves a part of its weights uninitialized.
        trained = fasttext.train_supervised(str(lines), dim=10, wordNgrams=2, epoch=10, thread=12)
        trained.save_model(str(file))
    model = fasttext.load_model(str(file))

    def classify(texts: list[str]) -> list[str]:
        labels, _ = model.predict([tokenized(text) for text in texts])
        return [label.removeprefix("__label__") for (label,) in labels]

    return classify


def minilm(training: Labelled, folder: Path) -> Classifier:
    """The mean of the 8-bit model's output vectors, and a logistic regression on that."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    network = hf_hub_download(MINILM, "onnx/model_quantized.onnx")
    session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json")).compile()

    def embed(texts: list[str]) -> np.ndarray:
        """A batch has texts of one length, so nothing is padded."""
        pieces = [encoding.ids for encoding in tokenizer.encode_batch(texts, padding=None)]
        lengths = np.array([len(ids) for ids in pieces])
        vectors = np.empty((len(texts), 384), np.float32)
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            for batch in np.split(rows, range(MINILM_BATCH, len(rows), MINILM_BATCH)):
                ids = np.array([pieces[row] for row in batch], np.int64)
                inputs = {
                    "input_ids": ids,
                    "attention_mask": np.ones_like(ids),
                    "token_type_ids": np.zeros_like(ids),
                }
                vectors[batch] = session.run(None, inputs)[0].mean(axis=1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    file = folder / "minilm.npz"
    if not file.exists():
        labels, texts = zip(*training)
        fitted = LogisticRegression(max_iter=1000).fit(embed(list(texts)), labels)
        np.savez(file, classes=fitted.classes_, weight=fitted.coef_.T, bias=fitted.intercept_)
    classes, weight, bias = (np.load(file)[name] for name in ["classes", "weight", "bias"])
    return lambda texts: classes[(embed(texts) @ weight + bias).argmax(axis=1)].tolist()
