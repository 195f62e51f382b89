"""Python's containers as the lists and paths that the native module takes."""

import functools
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from . import _native

StrPath: TypeAlias = str | os.PathLike[str]
# A DataFrame, a Series, or any other iterable of texts or of records.
Data: TypeAlias = Iterable[Any] | os.PathLike[str]
TargetList: TypeAlias = StrPath | Iterable[str] | Mapping[str, str | Iterable[str]]
# "texts", "records" or "file", and those.
Source: TypeAlias = tuple[str, Any]


def source(data: Data) -> Source:
    """A string is a path here."""
    if isinstance(data, (str, os.PathLike)):
        return "file", data
    is_arrow = hasattr(data, "to_pylist")
    if isinstance(data, (bytes, Mapping)) or not (is_arrow or isinstance(data, Iterable)):
        raise TypeError(
            f"expected texts, records, a DataFrame or a path, and not {type(data).__name__}"
        )
    rows = _rows(data)
    is_text = (isinstance(row, str) for row in rows if isinstance(row, (str, Mapping, list, tuple)))
    return "texts" if next(is_text, True) else "records", rows


def _rows(data: Any) -> list[Any]:
    if hasattr(data, "itertuples"):
        if not data.columns.is_unique:
            raise ValueError("the DataFrame has several columns of one name")
        names = list(data.columns)
        columns = [column.tolist() for _, column in data.items()]
        return [dict(zip(names, row)) for row in zip(*columns)]
    if hasattr(data, "ravel") and data.shape[1:] == (1,):
        data = data.ravel()
    # Those of Polars, Arrow, and NumPy or pandas.
    for method in ("to_dicts", "to_pylist", "tolist"):
        if hasattr(data, method):
            return list(getattr(data, method)())
    return list(data)


def pandas_copy(data: Any) -> Any:
    """A copy of a pandas Series or DataFrame, or else None."""
    return data.copy() if hasattr(data, "iloc") else None


def targets(names: TargetList | None, encoding: str | None) -> _native.Targets | None:
    if names is None:
        return None
    if isinstance(names, os.PathLike):
        return _native.Targets.read(names, encoding)
    if isinstance(names, str) and os.path.isfile(names):
        raise ValueError(f"give the file {names!r} as a pathlib.Path, or that name in a list")
    if isinstance(names, Mapping):
        rows = (_several([name, *_several(aliases)]) for name, aliases in names.items())
        names = [",".join(f'"{name}"' for name in row) for row in rows]
    return _compiled(_several(names))


def _several(names: str | Iterable[str]) -> tuple[str, ...]:
    several = (
        tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)
    )
    for name in several:
        if not isinstance(name, str):
            raise TypeError(f"a target's name must be a string, and not {name!r}")
    return several


# A service gives the same list with each text.
_compiled = functools.lru_cache(maxsize=8)(_native.Targets)
