"""t tests and confidence intervals, from estimates, standard errors and df."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr

from .. import options
from .._numerics import Floats
from ..display import Table, format_number, format_p_value
from ..models.intervals.limits import compute_t_critical_value


def compute_t_statistics(estimates: Floats, se: Floats) -> Floats:
    """Return estimates / se, with NaN where ``se`` is zero."""
    return estimates / np.where(se > 0, se, np.nan)


def compute_p_values(t: Floats, df: ArrayLike) -> Floats:
    """Return two-sided p-values from the t distribution."""
    return 2 * stdtr(df, -np.abs(t))


def compute_confidence_limits(
    estimates: Floats, se: Floats, df: Floats, alpha: float
) -> dict[str, Floats]:
    """Return the ``lower`` and ``upper`` limits of t intervals."""
    alpha = options.validate_number("alpha", alpha, 0, 1)
    half_width = compute_t_critical_value(df, alpha) * se
    return {"lower": estimates - half_width, "upper": estimates + half_width}


def build_coefficient_table(
    names: Sequence[str], estimates: Floats, se: Floats, df: Floats, alpha: float
) -> pd.DataFrame:
    """Return ``estimate``, ``se``, ``t``, ``df``, ``p``, ``lower`` and ``upper``."""
    t = compute_t_statistics(estimates, se)
    columns = {
        "estimate": estimates,
        "se": se,
        "t": t,
        "df": df,
        "p": compute_p_values(t, df),
        **compute_confidence_limits(estimates, se, df, alpha),
    }
    return pd.DataFrame(columns, pd.Index(names))


def format_coefficient_table(
    table: pd.DataFrame,
    alpha: float,
    *,
    show_df: bool = False,
    extra_columns: pd.DataFrame | None = None,
) -> Table:
    """Format a result of `build_coefficient_table`, then any ``extra_columns``."""
    level = f"{100 * (1 - alpha):g}%"
    format_statistic = partial(format_number, digits=3)
    cells = {
        "estimate": table["estimate"].map(format_number),
        "std. error": table["se"].map(format_number),
        "t": table["t"].map(format_statistic),
    }
    if show_df:
        cells["df"] = table["df"].map(format_statistic)
    cells["p"] = table["p"].map(format_p_value)
    for limit in ("lower", "upper"):
        cells[f"{limit} {level}"] = table[limit].map(format_number)
    if extra_columns is not None:
        cells |= dict(extra_columns.map(format_number))
    rows = pd.DataFrame(cells).reset_index().to_numpy(str).tolist()
    return Table(["term", *cells], rows)
