"""The one function through which statsmodels is imported."""

import importlib
import warnings
from functools import cache
from typing import Any


@cache
def import_statsmodels(module_name: str) -> Any:
    """Import a statsmodels module on first use, keeping the warning filters intact."""
    with warnings.catch_warnings():
        return importlib.import_module(f"statsmodels.{module_name}")
