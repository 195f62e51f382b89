"""Listing, checking and timing the devices."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import _data, _native
from ._data import Data
from ._model import Model, native
from ._progress import Progress

# The command's exit status for a wrong argument.
USAGE_ERROR = 2


def devices() -> list[dict[str, Any]]:
    """The GPU adapters, the most promising first, as `gbrnn devices --json` lists them."""
    return _native.devices()


class Comparisons(list[dict[str, Any]]):
    """A dict for each case and tensor, as from `gbrnn check --json`. It prints as a summary."""

    summary = ""

    def __repr__(self) -> str:
        return self.summary


def check(
    model: Model | None = None,
    data: Data | None = None,
    *,
    backend: str | None = None,
    device: str | int | None = None,
    threads: int | None = None,
    progress: bool = True,
    **reading: Any,
) -> Comparisons:
    """Compares the GPU and the CPU, or one `backend`, with the float64 reference.

    It runs the built-in cases, or else `model` on the first examples of `data`.

    Raises:
        RuntimeError: A tensor differs from the reference.
    """
    if (model is None) != (data is None):
        raise TypeError("`model` and `data` go together")
    own = None if model is None or data is None else (native(model), _data.source(data))
    with Progress(progress) as shown:
        outcomes = _native.check(own, (backend, device, threads), reading, shown)
    comparisons = Comparisons(row for _, rows in outcomes for row in rows)
    comparisons.summary = "\n".join(summary for summary, _ in outcomes)
    for row in comparisons:
        if not row["ok"]:
            first = "the first mismatch is in {case}, {tensor}, at {worst}".format_map(row)
            raise RuntimeError(f"{comparisons.summary}\n{first}")
    return comparisons


def bench(*, progress: bool = True, **options: Any) -> list[dict[str, Any]]:
    """Measures throughput, and gives a dict for each setting.

    It runs `gbrnn bench --json` in a new process. Each flag of that is a keyword, and a list sweeps
    over its values: `bench(mode=["train", "infer"], batch_size=[30, 512], profile=True)`.
    """
    command = [sys.executable, "-m", "gbrnn", "bench", "--json", *_flags(options)]
    notes = []
    with Progress(progress) as shown, tempfile.TemporaryFile() as results:
        with subprocess.Popen(
            command, stdout=results, stderr=subprocess.PIPE, encoding="utf-8", errors="replace"
        ) as process:
            try:
                for line in process.stderr or ():
                    notes.append(line)
                    if not any(note.startswith("error:") for note in notes):
                        shown.info(line.rstrip())
                status = process.wait()
            finally:
                process.kill()
        if status != 0:
            cause = "".join(notes).rpartition("error: ")[2].partition("\nUsage:")[0].strip()
            raise (ValueError if status == USAGE_ERROR else RuntimeError)(f"gbrnn bench: {cause}")
        results.seek(0)
        return [json.loads(line) for line in results]


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    for key, value in options.items():
        flag = "--" + key.replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, (str, os.PathLike)):
            yield f"{flag}={os.fspath(value)}"
        elif hasattr(value, "columns"):
            raise TypeError(f"`{key}` takes a path here, and not a DataFrame")
        elif isinstance(value, Mapping):
            yield from (f"{flag}={name}={item}" for name, item in value.items())
        elif isinstance(value, Iterable):
            yield from (f"{flag}={item}" for item in value)
        elif value is not None and value is not False:
            yield f"{flag}={value}"
