"""A trained model."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, overload

from . import _data, _native
from ._data import Data, StrPath, TargetList
from ._progress import Progress
from ._results import Explanation, Predictions

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def load(
    path: StrPath = "english",
    *,
    backend: str | None = None,
    device: str | int | None = None,
    threads: int | None = None,
) -> "Model":
    """Reads a model file, or gives the built-in model for "english".

    Args:
        backend: "auto", which is the default, "cpu", "gpu" or "reference".
        device: The GPU's index or a part of its name, as `devices` lists them.
        threads: How many to use; by default, one for each core.
    """
    return Model(_native.Model.load(path, (backend, device, threads), Progress(False)))


class Model:
    """Labels texts and their phrases. It comes from `load` or `train`, and threads may share it.

    The methods that take data also take the keywords that say how it is read, such as
    `column={"text": "Review"}`, `label_map`, `no_marks` and `skip_bad`.

    Attributes:
        history: If `train` made this model, a dict for each epoch with its `loss` and `dev` score.
    """

    def __init__(self, native: _native.Model, history: Iterable[dict[str, Any]] = ()) -> None:
        if not isinstance(native, _native.Model):
            raise TypeError("a Model comes from gbrnn.load or gbrnn.train")
        self._native = native
        self.history = list(history)

    @property
    def classes(self) -> list[str]:
        """The classes, in the order of all probabilities."""
        return self._native.classes()

    def info(self) -> dict[str, Any]:
        """Its shape and its training settings, as `gbrnn info --json` gives them."""
        return self._native.info()

    def to(
        self,
        backend: str | None = None,
        *,
        device: str | int | None = None,
        threads: int | None = None,
    ) -> "Model":
        """The same weights, to run elsewhere. The arguments are those of `load`."""
        return Model(self._native.to((backend, device, threads)), self.history)

    def save(self, path: StrPath, *, quantized: bool = False) -> None:
        """Writes the model, with 8-bit word vectors if `quantized`. It replaces only a model."""
        self._native.save(path, quantized)

    # A string is also an iterable.
    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        texts: str,
        *,
        targets: TargetList | None = None,
        all_nodes: bool = False,
        features: bool = False,
        progress: bool = True,
        **reading: Any,
    ) -> _native.Prediction: ...

    @overload
    def predict(
        self,
        texts: Data,
        *,
        targets: TargetList | None = None,
        all_nodes: bool = False,
        features: bool = False,
        progress: bool = True,
        **reading: Any,
    ) -> Predictions: ...

    def predict(
        self,
        texts: Data,
        *,
        targets: TargetList | None = None,
        all_nodes: bool = False,
        features: bool = False,
        progress: bool = True,
        **reading: Any,
    ) -> _native.Prediction | Predictions:
        """Labels texts, and their phrases between [[ and ]].

        Args:
            texts: One text, or many: texts, records, a DataFrame or a `pathlib.Path`. Of many, one
                that is missing or bad gets an `error`, and the others are labelled.
            targets: Names to find and label in unmarked texts: a list of them, a dict from each to
                its aliases, or a `pathlib.Path`.
            all_nodes: Labels every node of the tree, in place of the spans.
            features: Also gives the `up` and `down` vector of all that it labels.
            progress: Whether a long call shows how far it has come.
        """
        names = _data.targets(targets, reading.get("encoding"))
        with Progress(progress) as shown:
            header, predictions = self._native.predict(
                _texts(texts), names, all_nodes, features, reading, shown
            )
        if not isinstance(texts, str):
            return Predictions(predictions, header, _data.pandas_copy(texts))
        if predictions[0].error:
            raise ValueError(predictions[0].error)
        return predictions[0]

    def features(self, texts: Data, **options: Any) -> "NDArray[np.float32]":
        """The up and the down vector side by side, for each span or text without spans.

        It takes the arguments of `predict`, and has the rows of that table.
        """
        many = [texts] if isinstance(texts, str) else texts
        predictions = self.predict(many, features=True, **options)
        if bad := [prediction for prediction in predictions if prediction.error]:
            first = f"record {bad[0].record}: {bad[0].error}"
            warnings.warn(f"{len(bad)} texts get rows of NaN; {first}", RuntimeWarning, 2)
        return _native.features(predictions._header, predictions, self._native.feature_count())

    def evaluate(
        self, data: Data, *, per_member: bool = False, progress: bool = True, **reading: Any
    ) -> dict[str, Any]:
        """Scores the model on a DataFrame, records or a file, as `gbrnn eval --json` does.

        Args:
            per_member: Also scores each member alone, under the key `members`.
            progress: Whether to show how the data is read, and how far it has come.
        """
        with Progress(progress) as shown:
            scores, members = self._native.evaluate(_data.source(data), reading, shown)
        return scores | {"members": members} if per_member else scores

    def explain(
        self,
        texts: Data,
        *,
        targets: TargetList | None = None,
        against: "Model | None" = None,
        limit: int | None = None,
        progress: bool = True,
        **reading: Any,
    ) -> Explanation:
        """Draws the tree of each text, with every node in the colour of its class.

        Args:
            texts, targets: As for `predict`.
            against: Another model, to show beside this one.
            limit: The most texts to show, as in `gbrnn explain`. Confident mistakes come first.
            progress: Whether to show how the data is read.
        """
        if limit is not None and limit < 1:
            raise ValueError("`limit` must be at least 1")
        names = _data.targets(targets, reading.get("encoding"))
        other = None if against is None else native(against)
        with Progress(progress) as shown:
            drawn = self._native.explain(_texts(texts), names, other, limit, reading, shown)
        return Explanation(*drawn)

    def __repr__(self) -> str:
        info = self.info()
        return f"<gbrnn.Model: {info['arch']}, members={info['members']}, classes={self.classes}>"


def native(model: Model) -> _native.Model:
    if not isinstance(model, Model):
        raise TypeError(f"expected a gbrnn.Model, and not {type(model).__name__}")
    return model._native


def _texts(texts: Data) -> _data.Source:
    """A string is a text here."""
    return ("texts", [texts]) if isinstance(texts, str) else _data.source(texts)
