"""Labels words and phrases in their context, with Global Belief Recursive Neural Networks.

>>> import gbrnn
>>> gbrnn.load().predict("[[Android]] beats [[iOS]]").spans[0].label
'positive'
"""

from typing import TYPE_CHECKING

from ._devices import Comparisons, bench, check, devices
from ._model import Model, load
from ._native import VERSION as __version__
from ._native import Prediction, Span, Verdict
from ._results import Explanation, Predictions
from ._train import train

# `Classifier` is not listed, so that `import *` works without scikit-learn.
__all__ = [
    "Comparisons",
    "Explanation",
    "Model",
    "Prediction",
    "Predictions",
    "Span",
    "Verdict",
    "__version__",
    "bench",
    "check",
    "devices",
    "load",
    "train",
]

if TYPE_CHECKING:
    from ._classifier import Classifier as Classifier
else:

    def __getattr__(name: str) -> type:
        if name != "Classifier":
            raise AttributeError(f"module 'gbrnn' has no attribute {name!r}")
        from ._classifier import Classifier

        return Classifier
