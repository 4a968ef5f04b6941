"""Export of a fit as a statsmodels result, without solving or testing rank again."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..._numerics import Floats
from ...inference import hypotheses
from ...inference.fit_statistics import OLSStatistics
from ...inference.singularity import diagnose_singularity
from ...inference.statsmodels_import import import_statsmodels
from .terms import TermDescription

linear_model = import_statsmodels("regression.linear_model")
_SCALAR_ATTRIBUTES = (
    *("ssr", "scale", "rsquared", "rsquared_adj"),
    *("fvalue", "f_pvalue", "llf", "aic", "bic"),
)
_ARRAY_ATTRIBUTES = ("bse", "tvalues", "pvalues", "resid", "fittedvalues")
# statsmodels sets these on the instance, so its class does not list them.
_INSTANCE_ATTRIBUTES = (
    "model",
    "normalized_cov_params",
    "k_constant",
    "cov_kwds",
    "diagn",
)


class _DelegatingResults(linear_model.RegressionResults):  # type: ignore[name-defined]
    """Delegates the methods that need the formula, df or estimability to the fit."""

    esl_fit: OLSStatistics

    def _has_design_columns(self, exog: Any) -> bool:
        is_table = isinstance(exog, pd.DataFrame | Mapping)
        return is_table and set(self.model.exog_names) <= set(exog)

    def _needs_encoding(self, exog: Any, transform: bool) -> bool:
        """Return whether ``exog`` holds source variables, and not design columns."""
        is_table = isinstance(exog, pd.DataFrame | Mapping)
        return transform and is_table and not self._has_design_columns(exog)

    def _build_design(self, exog: Any, transform: bool) -> Any:
        fit = self.esl_fit
        if isinstance(exog, pd.Series) and transform and fit.formula:
            is_column = exog.name in fit.spec.input_names
            exog = exog.to_frame() if is_column else exog.to_frame().T.infer_objects()
        if self._needs_encoding(exog, transform):
            rows = fit.encode_rows(exog)
            design = rows.expand_to_source_rows(fit.compute_jacobian(rows))
            return pd.DataFrame(design, rows.source_index)
        if self._has_design_columns(exog):
            return pd.DataFrame(exog)[self.model.exog_names]
        return exog

    def predict(
        self, exog: Any = None, transform: bool = True, *args: Any, **kwargs: Any
    ) -> Any:
        if exog is None:
            return self.esl_fit.fitted
        if self._needs_encoding(exog, transform):
            return self.esl_fit.predict(exog)
        design = self._build_design(exog, transform)
        return super().predict(design, False, *args, **kwargs)

    def get_prediction(
        self, exog: Any = None, transform: bool = True, *args: Any, **kwargs: Any
    ) -> Any:
        design = self._build_design(exog, transform)
        original = super().get_prediction(design, False, *args, **kwargs)
        fit = self.esl_fit
        rows = np.asarray(self.model.exog if design is None else design)
        means = hypotheses.estimate_contrasts(fit, rows.reshape(-1, len(fit.names)))
        return type(original)(
            means.estimates,
            means.se**2,
            original.var_resid,
            df=fit.standard_errors.compute_df(means.directions),
            dist="t",
            row_labels=original.row_labels,
        )

    def conf_int(self, alpha: float = 0.05, cols: Any = None) -> Floats:
        limits = self.esl_fit.conf_int(alpha).to_numpy()
        return limits if cols is None else limits[cols]

    def t_test(
        self, r_matrix: Any, cov_p: Any = None, use_t: bool | None = None
    ) -> Any:
        if cov_p is not None or use_t is False:
            return super().t_test(r_matrix, cov_p, use_t)
        return hypotheses.run_t_test(self.esl_fit, r_matrix)

    def wald_test(
        self,
        r_matrix: Any,
        cov_p: Any = None,
        invcov: Any = None,
        use_f: bool | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        uses_fit_covariance = invcov is None and (
            cov_p is None or np.array_equal(cov_p, self.cov_params(), equal_nan=True)
        )
        if uses_fit_covariance and use_f is not False:
            return hypotheses.run_f_test(self.esl_fit, r_matrix)
        return super().wald_test(r_matrix, cov_p, invcov, use_f, *args, **kwargs)


class OLSResults(_DelegatingResults, linear_model.OLSResults):  # type: ignore[name-defined]
    """The statsmodels result of an unweighted fit."""


class RegressionResults(_DelegatingResults):
    """The statsmodels result of a weighted fit."""


class ResultsWrapper(linear_model.RegressionResultsWrapper):  # type: ignore[name-defined]
    """Adds pandas labels. statsmodels binds each wrapper to one class's methods."""


import_statsmodels("base.wrapper").populate_wrapper(ResultsWrapper, OLSResults)


def _build_model(fit: OLSStatistics) -> Any:
    """Return a statsmodels model whose factorisation is filled in from ``fit``."""
    data = fit.model_data
    exog = pd.DataFrame(fit.compute_jacobian(fit.encode_rows()), data.index, fit.names)
    endog = pd.Series(data.y, exog.index, name=fit.spec.response_name, copy=True)
    has_constant = fit.df_model < fit.regression.rank
    if data.weights is None:
        model = linear_model.OLS(endog, exog, hasconst=has_constant)
    else:
        weights = data.weights.copy()
        model = linear_model.WLS(endog, exog, weights=weights, hasconst=has_constant)
    model.rank = fit.regression.rank
    model.df_model = fit.df_model
    model.df_resid = fit.df_resid
    loadings = fit.column_loadings
    model.pinv_wexog = loadings @ fit.regression.compute_orthonormal_columns().T
    model.normalized_cov_params = loadings @ loadings.T
    model.wexog_singular_values = np.linalg.svd(model.wexog, compute_uv=False)
    model.data.model_spec = TermDescription(fit)
    if fit.formula is not None:
        model.formula = model.data.formula = fit.formula
        model.data.frame = data.table
    return model


def export_fit(fit: OLSStatistics) -> ResultsWrapper:
    """Return ``fit`` as a statsmodels result. Its NaN statistics stay NaN."""
    model = _build_model(fit)
    is_undefined = np.isnan(fit.column_coef)
    unscaled_covariance = np.where(
        is_undefined | is_undefined[:, None], np.nan, model.normalized_cov_params
    )
    result_class = OLSResults if fit.model_data.weights is None else RegressionResults
    result = result_class(
        model,
        fit.column_coef.copy(),
        normalized_cov_params=unscaled_covariance,
        use_t=True,
    )
    result.esl_fit = fit
    result.effects = model.data.model_spec.compute_sequential_effects()
    if fit.cov_type != "classical":
        description = f"Standard errors are {fit.covariance_choice.description}."
        result.cov_type = fit.cov_type
        result.cov_kwds = {"description": description}
        result.cov_params_default = fit.cov_params().to_numpy()
        result.df_resid_inference = fit.df_inference
    statistics = {name: getattr(fit, name) for name in _SCALAR_ATTRIBUTES}
    for name in _ARRAY_ATTRIBUTES:
        statistics[name] = getattr(fit, name).to_numpy(copy=True)
    statistics["wresid"] = fit.regression.residuals.copy()
    statistics["condition_number"] = diagnose_singularity(fit).condition_number
    # statsmodels has no public way to set its cached statistics.
    result._cache.update(statistics)  # noqa: SLF001
    return ResultsWrapper(result)


def has_result_attribute(name: str) -> bool:
    """Return whether a statsmodels result has the attribute ``name``."""
    return name in _INSTANCE_ATTRIBUTES or hasattr(OLSResults, name)
