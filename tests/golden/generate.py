"""Writes the golden files from the float64 PyTorch oracle.

PYTHONPATH=benches/peers python tests/golden/generate.py
"""

import json
from pathlib import Path

import oracle
import torch
import trees

TREES = [
    "(2 (0 rain) (_ (1 spoils) (_ (_ the) (0 picnic))))",
    "(_ (_ (2 sun) (_ saves)) (1 (_ the) (_ picnic)))",
    "(1 rain)",
]
FIXED, LEARNED, DOWN, CLASSES = 2, 1, 2, 3
RATE, L2, STEPS = 0.125, 0.0625, 3


def start(arch: str, words: int) -> oracle.Params:
    n, d = FIXED + LEARNED, 0 if arch == "rnn" else DOWN
    layers = {"compose": (n, 2 * n), "classify": (CLASSES, n + d)}
    if d:
        layers |= {"root": (d, n), "decompose": (2 * d, d if arch == "birnn" else n + d)}
    shapes: dict[str, tuple[int, ...]] = {
        "embed.fixed": (words, FIXED),
        "embed.learned": (words, LEARNED),
    }
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    # Multiples of 1/64 are exact in float32, and short in JSON.
    return {name: torch.randint(-40, 64, shape).double() / 64 for name, shape in shapes.items()}


def flat(tensors: oracle.Params) -> dict[str, list[float]]:
    return {name: tensor.flatten().tolist() for name, tensor in tensors.items()}


def golden(arch: str, activation: str) -> dict[str, object]:
    data = [trees.parse(line) for line in TREES]
    rows = trees.vocabulary(data)
    p = start(arch, len(rows))
    scores = torch.cat([oracle.logits(p, arch, activation, tree, rows) for tree in data])
    labelled = torch.tensor([label != trees.UNLABELLED for tree in data for label in tree.labels])
    result = {
        "arch": arch,
        "activation": activation,
        "sizes": [FIXED, LEARNED, DOWN, CLASSES, STEPS],
        "rate": RATE,
        "l2": L2,
        "trees": [
            {
                "words": [rows[word] for word in tree.words if word is not None],
                "labels": tree.labels,
                "leaves": [pair is None for pair in tree.children],
            }
            for tree in data
        ],
        "start": flat(p),
        "probabilities": scores[labelled].softmax(1).flatten().tolist(),
        "loss": oracle.loss(p, arch, activation, data, rows).item(),
        "gradients": flat(oracle.gradients(p, arch, activation, data, rows)),
    }
    accumulators: oracle.Params = {}
    for _ in range(STEPS):
        gradients = oracle.gradients(p, arch, activation, data, rows)
        oracle.adagrad_step(p, accumulators, gradients, list(rows.values()), RATE, L2)
    return result | {"trained": flat(p)}


def main() -> None:
    torch.manual_seed(0)
    for arch in ["rnn", "birnn", "gbrnn"]:
        lines = [json.dumps(golden(arch, activation)) + "\n" for activation in oracle.ACTIVATIONS]
        Path(__file__).with_name(f"{arch}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
