"""A study's settings and software versions, stored as JSON in Dataset attributes.

The settings are the arguments that determine the results, such as ``seed``.
"""

import json
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from . import __version__

_LIBRARIES = (
    "numpy",
    "scipy",
    "pandas",
    "xarray",
    "numba",
    "scikit-learn",
    "statsmodels",
)


@cache
def get_versions() -> dict[str, str]:
    """Return the versions of this package, Python and the numerical libraries."""
    return {
        "esl_stats": __version__,
        "python": platform.python_version(),
        **{name: version(name) for name in _LIBRARIES},
    }


def build_provenance(kind: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the Dataset attributes of a study of this ``kind``."""
    return {
        "kind": kind,
        "settings": json.dumps(settings),
        "versions": json.dumps(get_versions()),
    }


def read_json_attribute(
    attrs: Mapping[Any, Any], name: str = "settings"
) -> dict[str, Any]:
    """Parse ``attrs[name]`` as a JSON object, or return an empty dict if it is not one.

    A Dataset that the user built may lack the attribute or hold any value in it.
    """
    try:
        value = json.loads(attrs[name])
    except KeyError, TypeError, ValueError:
        return {}
    return value if isinstance(value, dict) else {}
