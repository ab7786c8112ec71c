"""Exact collaborative filtering on Spark.

Executors import this file, and they have no driver-side libraries, so names load on first use.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "read_interactions": "reading.interactions",
    "ItemKNN": "models.estimators",
    "ItemModel": "models.item.model",
    "UserKNN": "models.estimators",
    "UserModel": "models.user.model",
    "Recommender": "serving",
    "run": "pipeline.fitting",
    "recommend": "pipeline.scoring",
    "evaluate": "pipeline.evaluating",
    "tune": "pipeline.tuning",
    "split": "evaluation.frames",
    "ranking_metrics": "evaluation.frames",
    "SparkcfError": "errors",
    "InputError": "errors",
    "OutputError": "errors",
    "CheckError": "errors",
    "TryAgainError": "errors",
    "SettingsError": "errors",
    "SetupError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sparkcf' has no attribute {name!r}")
    return getattr(import_module(f"sparkcf.{_HOMES[name]}"), name)
