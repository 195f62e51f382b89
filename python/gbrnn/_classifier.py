"""A scikit-learn estimator."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _data, _native, _train
from ._progress import Progress

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d
except ImportError as error:
    raise ImportError("gbrnn.Classifier needs scikit-learn: pip install scikit-learn") from error

# The data comes from `fit`, and so do its labels.
SETTINGS = [key for key in _native.config_keys() if key not in ("train", "label_map", "skip_bad")]
PARAMETERS = [*SETTINGS, "preset", "backend", "device", "threads", "verbose"]


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Gives each row of `X` one label: that of its [[marked]] target, or else of its whole text.

    `X` holds texts, or is a DataFrame with columns such as `text` and `span`. The parameters are
    the keywords of `gbrnn.train`, with `verbose` for `progress`. Each is None for its default.

    Attributes:
        classes_: The labels of `y`, in their own type.
        class_prior_: Their shares in `y`, which are the probabilities of a text without words.
        model_: The trained `gbrnn.Model`.
    """

    def __init__(self, **parameters: Any) -> None:
        if unknown := parameters.keys() - set(PARAMETERS):
            raise TypeError(f"Classifier has no parameter {min(unknown)!r}")
        for name in PARAMETERS:
            setattr(self, name, parameters.get(name))

    # scikit-learn finds the parameters in the signature.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
        + [inspect.Parameter(it, inspect.Parameter.KEYWORD_ONLY, default=None) for it in PARAMETERS]
    )

    def fit(self, X: Any, y: ArrayLike) -> "Classifier":
        """Trains a new model."""
        if y is None:
            raise ValueError("Classifier requires y to be passed, but the target y is None")
        rows = _rows(X)
        labels = column_or_1d(np.asarray(y), warn=True)
        if len(rows) != len(labels):
            raise ValueError(f"X has {len(rows)} rows, and y has {len(labels)}")
        check_classification_targets(labels)
        classes, places = np.unique(labels, return_inverse=True)
        names = _class_names(classes)
        given = self.get_params(deep=False)
        with Progress(bool(given["verbose"])) as progress:
            self.model_ = _train.run(
                rows,
                [names[place] for place in places],
                given["dev"],
                given["preset"],
                {key: given[key] for key in SETTINGS if key != "dev"},
                (given["backend"], given["device"], given["threads"]),
                progress,
            )
        self.classes_ = classes
        self.class_prior_ = np.bincount(places) / len(places)
        self._reading = {key: given[key] for key in ("column", "no_marks") if given[key]}
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A row for each of `X`, and a column for each of `classes_`."""
        check_is_fitted(self)
        predictions = self.model_.predict(_rows(X), progress=False, **self._reading)
        for row in predictions:
            if cause := row.error or _unfit(row):
                raise ValueError(f"record {row.record} of X: {cause}")
        # The model may have kept other classes of its start, and may lack one that had no words.
        known = dict(zip(self.model_.classes, predictions.probabilities().T))
        never = np.zeros(len(predictions))
        columns = [known.get(name, never) for name in _class_names(self.classes_)]
        chances = np.column_stack(columns).astype(np.float64)
        chances[~(chances.sum(axis=1) > 0)] = self.class_prior_
        chances /= chances.sum(axis=1, keepdims=True)
        return chances

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest of `classes_` for each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags


def _rows(X: Any) -> list[Any]:
    kind, rows = _data.source(X)
    if kind == "file":
        raise ValueError("X must hold texts or records, and not be one string or path")
    if getattr(X, "ndim", 1) == 2 and X.shape[1] == 1:
        return list(np.asarray(X, dtype=object)[:, 0])
    return list(rows)


def _class_names(classes: NDArray[Any]) -> list[str]:
    """Their own, which the built-in model may know, unless the library would merge or drop some."""
    names = [name for label in classes if (name := _native.class_name(str(label)))]
    return names if len(set(names)) == len(classes) else [f"class {i}" for i in range(len(classes))]


def _unfit(row: _native.Prediction) -> str | None:
    """Why the row does not have just one label."""
    spans = len(row.spans)
    if spans > 1:
        return "it has several targets; give each a row of its own"
    if spans == 0 and row.label is None and row.text.strip():
        return "the model was trained on targets, and this text has none"
    return None
