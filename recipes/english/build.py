"""Rebuilds the model `english`."""

import argparse
import json
import subprocess
import tempfile
import tomllib
from pathlib import Path

from example import write_jsonl
from mix import HERE, Mix
from model_file import ModelFile
from names import PLACEHOLDER
from phrases import LEXICONS
from vocabulary import drop_rows, shrink_names

SETTINGS = HERE / "english.toml"


def build(args: argparse.Namespace, work: Path) -> None:
    def train(*arguments: str | Path) -> None:
        common = ["--backend", "cpu", "--threads", str(args.threads), "--seed", str(args.seed)]
        files: list[str | Path] = ["--dev", work / "dev.jsonl", "--out", work / "model.safetensors"]
        subprocess.run([args.gbrnn, "train", *arguments, *files, *common], check=True)

    mix = Mix(args.data, args.seed)
    dev_sets = mix.dev_sets()
    for name, examples in dev_sets.items():
        write_jsonl(work / f"dev-{name}.jsonl", examples)
    write_jsonl(work / "dev.jsonl", (e for examples in dev_sets.values() for e in examples))
    write_jsonl(work / "train.jsonl", mix.training_set())
    write_jsonl(work / "few.jsonl", mix.training["dynasent"][::100])
    usage = mix.usage()

    # No epochs give the start weights, whose pretrained vectors can then be edited.
    lexicons = [f"--lexicon={args.data / 'lexicons' / name}" for name in LEXICONS]
    train(SETTINGS, "--train", work / "few.jsonl", "--epochs", "0", *lexicons)
    start = ModelFile.read(work / "model.safetensors")
    shrink_names(start, usage)
    start.write(work / "start.safetensors")

    epochs = str(tomllib.loads(SETTINGS.read_text(encoding="utf-8"))["epochs"])
    train("--init", work / "start.safetensors", "--train", work / "train.jsonl", "--epochs", epochs)
    model = ModelFile.read(work / "model.safetensors")
    drop_rows(model, usage)
    masking = {
        "placeholder": PLACEHOLDER,
        "opinion_words": mix.opinion_words(),
        "names": usage.proper_names(),
    }
    model.metadata["name_masking"] = json.dumps(masking)
    model.write(work / "f32.safetensors")
    subprocess.run(
        [args.gbrnn, "compress", work / "f32.safetensors", "--out", args.out], check=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder that README.md describes")
    parser.add_argument("gbrnn", type=Path, help="the gbrnn command")
    parser.add_argument("--out", type=Path, default=HERE.parents[1] / "assets/english.safetensors")
    parser.add_argument("--keep", type=Path, help="a folder to leave the training and dev sets in")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = args.keep or Path(temporary)
        work.mkdir(parents=True, exist_ok=True)
        build(args, work)


if __name__ == "__main__":
    main()
