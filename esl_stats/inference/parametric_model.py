"""`ParametricModel`: the contract of a fit with coefficients, and their tests."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import options
from .._numerics import Floats
from ..data.model_data import ModelData
from ..display import Summary
from ..errors import InputError
from ..models.intervals.limits import IntervalLimits, compute_t_critical_value
from . import coefficients
from .fitted_model import FittedModel, validate_shape


class ParametricModel(FittedModel):
    """A `FittedModel` with coefficients.

    A subclass also defines `params`, `cov_params` and `compute_jacobian`. It then has
    coefficient tests, delta-method confidence intervals and `plot.coefficients`.

    Parameters
    ----------
    model_data : ModelData

    Attributes
    ----------
    df : float or Series
        The degrees of freedom of the coefficients' tests. By default infinite.

    Examples
    --------
    >>> import numpy as np, pandas as pd, statsmodels.api as sm, esl_stats as es
    >>> class Poisson(es.ParametricModel):
    ...     def __init__(self, model_data):
    ...         super().__init__(model_data)
    ...         design = np.insert(model_data.X, 0, 1, axis=1)
    ...         self.glm = sm.GLM(model_data.y, design, sm.families.Poisson()).fit()
    ...     @property
    ...     def params(self):
    ...         names = ["Intercept", *self.spec.column_names]
    ...         return pd.Series(self.glm.params, names)
    ...     def cov_params(self):
    ...         return self.glm.cov_params()
    ...     def predict_encoded(self, rows):
    ...         return self.glm.predict(np.insert(rows.X, 0, 1, axis=1))
    ...     def compute_jacobian(self, rows):
    ...         means = self.predict_encoded(rows)
    ...         return means[:, None] * np.insert(rows.X, 0, 1, axis=1)
    ...     def refit(self, model_data):
    ...         return Poisson(model_data)
    >>> model = Poisson(es.encode_table("y ~ x", {"x": [0, 0, 1], "y": [1, 3, 9]}))
    >>> model.predict_interval({"x": [1]})[["fit", "se"]].round(2).to_dict("list")
    {'fit': [9.0], 'se': [3.0]}
    """

    df: Any = np.inf

    @property
    @abstractmethod
    def params(self) -> pd.Series:
        """The coefficients, indexed by name."""

    @abstractmethod
    def cov_params(self) -> pd.DataFrame:
        """Return the covariance matrix of `params`."""

    @abstractmethod
    def compute_jacobian(self, rows: ModelData) -> Floats:
        """Return the derivatives of the predictions, shaped (rows, coefficients)."""

    def _validate_params(self) -> pd.Series:
        params = self.params
        if not isinstance(params, pd.Series):
            raise InputError(
                f"params is a {type(params).__name__}. Make it a property that returns "
                "a pandas Series, indexed by the coefficients' names."
            )
        return params

    def _validate_covariance(self) -> Floats:
        coef_count = len(self._validate_params())
        return validate_shape(self.cov_params(), (coef_count, coef_count), "cov_params")

    def _get_df(self) -> Floats:
        return np.asarray(self.df, float)

    @property
    def bse(self) -> pd.Series:
        """The standard errors of the coefficients."""
        variances = self._validate_covariance().diagonal()
        return pd.Series(np.sqrt(variances), self.params.index)

    @property
    def tvalues(self) -> pd.Series:
        params = self._validate_params()
        t = coefficients.compute_t_statistics(params.to_numpy(), self.bse.to_numpy())
        return pd.Series(t, params.index, copy=False)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values from the t distribution."""
        t = self.tvalues
        p = coefficients.compute_p_values(t.to_numpy(), self._get_df())
        return pd.Series(p, t.index, copy=False)

    def build_coefficient_table(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return each coefficient with its standard error, test and interval."""
        params = self._validate_params()
        return coefficients.build_coefficient_table(
            names=params.index.tolist(),
            estimates=params.to_numpy(),
            se=self.bse.to_numpy(),
            df=np.full(len(params), self._get_df()),
            alpha=alpha,
        )

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the coefficients' confidence limits, ``lower`` and ``upper``."""
        params = self._validate_params()
        limits = coefficients.compute_confidence_limits(
            params.to_numpy(), self.bse.to_numpy(), self._get_df(), alpha
        )
        return pd.DataFrame(limits, params.index)

    def compute_limits(
        self, rows: ModelData, kind: str, alpha: float
    ) -> Sequence[Floats]:
        """Return delta-method confidence limits, using the minimum of `df`."""
        options.validate_choice("kind", kind, ("confidence",))
        covariance = self._validate_covariance()
        shape = len(rows), len(covariance)
        jacobian = validate_shape(
            self.compute_jacobian(rows), shape, "compute_jacobian"
        )
        se = np.sqrt(np.vecdot(jacobian @ covariance, jacobian))
        half_width = compute_t_critical_value(np.min(self.df), alpha) * se
        fit = self._predict_columns(rows)[:, 0]
        return IntervalLimits.from_half_width(fit, se, half_width)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the coefficients and measures of fit, for a terminal or a notebook."""
        table = self.build_coefficient_table(alpha)
        formatted = coefficients.format_coefficient_table(table, alpha)
        return replace(super().summary(), table=formatted)
