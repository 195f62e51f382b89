"""What `predict` and `explain` give."""

import html
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from . import _native
from ._data import StrPath

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray


class Predictions(list[_native.Prediction]):
    """A list with a prediction for each text.

    As a table it has a row for each span, and one row for a text without spans.
    """

    def __init__(
        self, items: Iterable[_native.Prediction], header: _native.Header, source: Any = None
    ) -> None:
        super().__init__(items)
        self._header = header
        # The input, if it came from pandas.
        self._source = source

    @overload
    def __getitem__(self, place: SupportsIndex) -> _native.Prediction: ...

    @overload
    def __getitem__(self, place: slice) -> "Predictions": ...

    def __getitem__(self, place: SupportsIndex | slice) -> "_native.Prediction | Predictions":
        if isinstance(place, slice):
            return Predictions(super().__getitem__(place), self._header, self._source)
        return super().__getitem__(place)

    def to_columns(self) -> dict[str, list[Any]]:
        """The table as a list for each column, with the columns of `gbrnn predict`."""
        return _native.columns(self._header, self)

    def to_pandas(self) -> "pd.DataFrame":
        """The table as a DataFrame. An input from pandas keeps its index and its columns' types."""
        import pandas as pd

        columns = self.to_columns()
        frame = pd.DataFrame(columns).astype({"record": "int64", "start": "Int64", "end": "Int64"})
        kept = frame.columns.intersection(["id"]).append(frame.loc[:, "error":].columns[1:])
        for name in kept:
            # Beside a missing value, pandas would round large integers to floats.
            if pd.api.types.infer_dtype(columns[name]) == "integer" and None in columns[name]:
                frame[name] = pd.array(columns[name], dtype="Int64")
        if self._source is not None:
            rows = self._source.take(frame["record"] - 1)
            frame.index = rows.index
            for name in set(kept).intersection(getattr(rows, "columns", ())):
                if f"input_{name}" not in frame:
                    frame[name] = rows[name].array
        return frame

    def probabilities(self) -> "NDArray[np.float32]":
        """The table's rows by the model's classes. A row without a label is NaN."""
        return _native.probabilities(self._header, self)


@dataclass(frozen=True, repr=False)
class Explanation:
    """Trees with each node in the colour of its class. It draws itself in a notebook."""

    html: str
    """A whole page."""
    outline: str
    """The trees as indented text."""
    svg: str | None
    """A picture, if there is just one text."""

    def save(self, path: StrPath) -> None:
        """Writes an .html page or an .svg picture."""
        path = Path(path)
        contents = {".html": self.html, ".htm": self.html, ".svg": self.svg}.get(
            path.suffix.lower()
        )
        if contents is None:
            raise ValueError("an explanation is an .html page or, for one text, an .svg picture")
        path.write_text(contents, encoding="utf-8")

    def __repr__(self) -> str:
        return self.outline.rstrip()

    def _repr_svg_(self) -> str | None:
        return self.svg

    def _repr_html_(self) -> str:
        # In a frame, the page's style does not reach the notebook.
        size = "width:100%;height:600px;border:0"
        frame = f'<iframe sandbox style="{size}" srcdoc="{html.escape(self.html)}"></iframe>'
        return f'<div style="overflow-x:auto">{self.svg}</div>' if self.svg else frame
