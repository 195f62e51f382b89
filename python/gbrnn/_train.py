"""Training."""

import contextlib
import os
import tempfile
from typing import Any

from . import _data, _native
from ._data import Data, StrPath
from ._model import Model
from ._progress import Progress


def train(
    data: Data | None = None,
    *,
    dev: Data | None = None,
    preset: StrPath | None = None,
    backend: str | None = None,
    device: str | int | None = None,
    threads: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> Model:
    """Trains a model. Unless the settings rule it out, it fine-tunes the built-in one.

    Args:
        data: A DataFrame, records or a path. Its fields are found as those of a file are.
        dev: The same, on which to choose the best epoch; by default, a part of `data`.
        preset: The name of a preset or the path of a TOML file, whose files serve without `data`.
        backend, device, threads: Where to train, as for `load`.
        progress: Whether to show notes and each epoch's figures.
        **settings: Any key of a config, such as `epochs=5`; None leaves it at its default.
            `init` may also be a `Model`.
    """
    with Progress(progress) as shown:
        return run(data, None, dev, preset, settings, (backend, device, threads), shown)


def run(
    data: Data | None,
    labels: list[str] | None,
    dev: Data | None,
    preset: StrPath | None,
    settings: dict[str, Any],
    placement: tuple[str | None, str | int | None, int | None],
    progress: Progress,
) -> Model:
    settings = {key: value for key, value in settings.items() if value is not None}
    for key, value in settings.items():
        if hasattr(value, "columns"):
            raise TypeError(f"`{key}` takes no table; to score on one, use the model's `evaluate`")
    sources: dict[str, _data.Source] = {}
    for key, given in [("train", data), ("dev", dev)]:
        if given is None:
            continue
        if key in settings:
            raise TypeError(f"the data and `{key}` cannot both be given")
        if isinstance(given, (str, os.PathLike)):
            settings[key] = given
        else:
            sources[key] = _data.source(given)
    with contextlib.ExitStack() as stack:
        if isinstance(start := settings.get("init"), Model):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            settings["init"] = os.path.join(folder, "model.safetensors")
            start.save(settings["init"])
        trained = _native.train(
            sources.get("train"), labels, sources.get("dev"), preset, settings, placement, progress
        )
    return Model(*trained)
