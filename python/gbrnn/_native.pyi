from collections.abc import Sequence
from os import PathLike
from typing import Any, ClassVar, TypeAlias, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self, disjoint_base

from ._data import Source, StrPath
from ._progress import Progress

__all__ = [
    "VERSION",
    "Header",
    "Model",
    "Prediction",
    "Span",
    "Targets",
    "Verdict",
    "check",
    "class_name",
    "columns",
    "config_keys",
    "devices",
    "features",
    "main",
    "probabilities",
    "train",
]

_Json: TypeAlias = dict[str, Any]
# The backend, the device and the threads.
_Placement: TypeAlias = tuple[str | None, str | int | None, int | None]

VERSION: str

@disjoint_base
class Verdict:
    """What a model says about a text or a phrase."""

    __hash__: ClassVar[None]  # type: ignore[assignment]
    @property
    def text(self) -> str:
        """The text without its marks, or the phrase."""
    @property
    def label(self) -> str | None:
        """The likeliest class."""
    @property
    def probabilities(self) -> dict[str, float] | None:
        """The probability of each class."""
    @property
    def score(self) -> float | None:
        """The expected polarity from -1 to 1, if the classes are polarities."""
    @property
    def up(self) -> NDArray[np.float32] | None:
        """What the words say by themselves, if features were asked for."""
    @property
    def down(self) -> NDArray[np.float32] | None:
        """What the rest of the text says about them, if features were asked for."""
    def __eq__(self, other: object, /) -> bool: ...
    def __getnewargs__(self) -> tuple[Header, str]: ...

@final
class Prediction(Verdict):
    """What a model says about a text and its phrases."""

    def __new__(cls, header: Header, state: str) -> Self: ...
    @property
    def spans(self) -> list[Span]:
        """The marked phrases and the targets, or every node of the tree in post-order."""
    @property
    def error(self) -> str | None:
        """What is wrong with this record, if anything."""
    @property
    def record(self) -> int:
        """Its place in the input, from 1."""
    def to_dict(self) -> _Json:
        """As dicts and lists, with the keys of `gbrnn predict --json`."""

@final
class Span(Verdict):
    """What a model says about a phrase."""

    def __new__(cls, header: Header, state: str) -> Self: ...
    @property
    def label(self) -> str: ...
    @property
    def probabilities(self) -> dict[str, float]: ...
    @property
    def start(self) -> int:
        """The index of its first character in the prediction's text."""
    @property
    def end(self) -> int:
        """The index after its last character."""
    @property
    def target(self) -> str | None:
        """The first name of the target that it names."""

@final
class Header:
    def __new__(cls, state: str) -> Self: ...
    def __getnewargs__(self) -> tuple[str]: ...

@final
class Targets:
    def __new__(cls, lines: Sequence[str]) -> Self: ...
    @staticmethod
    def read(path: PathLike[str], encoding: str | None) -> Targets: ...

@final
class Model:
    def __new__(cls, bytes: bytes, placement: _Placement) -> Self: ...
    def __getnewargs__(self) -> tuple[bytes, _Placement]: ...
    @staticmethod
    def load(path: StrPath, placement: _Placement, progress: Progress) -> Model: ...
    def to(self, placement: _Placement) -> Model: ...
    def save(self, path: StrPath, quantized: bool) -> None: ...
    def info(self) -> _Json: ...
    def classes(self) -> list[str]: ...
    def feature_count(self) -> int: ...
    def predict(
        self,
        source: Source,
        targets: Targets | None,
        all_nodes: bool,
        features: bool,
        reading: _Json,
        progress: Progress,
    ) -> tuple[Header, list[Prediction]]: ...
    def evaluate(
        self, source: Source, reading: _Json, progress: Progress
    ) -> tuple[_Json, list[_Json]]: ...
    def explain(
        self,
        source: Source,
        targets: Targets | None,
        against: Model | None,
        limit: int | None,
        reading: _Json,
        progress: Progress,
    ) -> tuple[str, str, str | None]: ...

def train(
    data: Source | None,
    labels: Sequence[str] | None,
    dev: Source | None,
    preset: StrPath | None,
    settings: _Json,
    placement: _Placement,
    progress: Progress,
) -> tuple[Model, list[_Json]]: ...
def config_keys() -> list[str]: ...
def class_name(label: str) -> str | None: ...
def columns(header: Header, predictions: Sequence[Prediction]) -> dict[str, list[Any]]: ...
def probabilities(header: Header, predictions: Sequence[Prediction]) -> NDArray[np.float32]: ...
def features(
    header: Header, predictions: Sequence[Prediction], width: int
) -> NDArray[np.float32]: ...
def devices() -> list[_Json]: ...
def check(
    own: tuple[Model, Source] | None, placement: _Placement, reading: _Json, progress: Progress
) -> list[tuple[str, list[_Json]]]: ...
def main(arguments: Sequence[str]) -> int: ...
