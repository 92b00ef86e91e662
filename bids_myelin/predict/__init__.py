"""Validated prediction from arrays: splits, in-fold steps, models, scores and permutations.

Names are imported on first use, so that the command line pays only for what it runs.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Analysis": "analysis",
    "analyze": "analysis",
    "apply_model": "apply",
    "MyelinClassifier": "estimators",
    "MyelinRegressor": "estimators",
    "StudySplit": "estimators",
    "Result": "result",
    "rosner_test": "rosner",
    "PredictSettings": "settings",
    "Study": "study",
    "Variable": "study",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
