"""The result of `ols`."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import options
from .._numerics import EPS
from ..data.alignment import align_numbers
from ..display import Summary
from ..errors import InputError
from ..inference import anova, hypotheses, notes
from ..inference.fit_statistics import OLSStatistics
from ..inference.singularity import Singularity, diagnose_singularity

if TYPE_CHECKING:
    import xarray as xr

    from ..diagnostics.check_report import CheckReport


class OLSResult(OLSStatistics):
    """A least-squares fit, as `ols` returns it.

    Names follow statsmodels, and any attribute of its result that is missing here is
    taken from `statsmodels`. An undefined statistic is NaN, with its reason in `notes`.

    Parameters
    ----------
    model_data, regression, choice
        Supplied by `ols`.

    Examples
    --------
    >>> import esl_stats as es
    >>> fit = es.ols("y ~ x", {"x": [0, 1, 2, 3], "y": [1.0, 2.9, 5.1, 7.0]})
    >>> fit.predict({"x": [4]}).round(2).tolist()
    [9.05]
    """

    # Modules imported inside methods load statsmodels, xarray or numba, which is slow.

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and not hasattr(OLSResult, name):
            from .bridge.export import has_result_attribute

            if has_result_attribute(name):
                return getattr(self.statsmodels, name)
        return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        return {k: value for k, value in vars(self).items() if k != "statsmodels"}

    @cached_property
    def statsmodels(self) -> Any:
        """A statsmodels result with the same formula, terms and statistics."""
        from .bridge.export import export_fit

        return export_fit(self.indicator_fit)

    @cached_property
    def singularity(self) -> Singularity:
        """Rank, condition number, variance inflation, and linear dependencies."""
        return diagnose_singularity(self)

    @cached_property
    def check_report(self) -> CheckReport:
        """The checks, and the fit under the covariance that they recommend."""
        from ..diagnostics.check_report import run_checks

        return run_checks(self)

    @property
    def checks(self) -> pd.DataFrame:
        """Linearity, equal variance, independence and influence, computed on first use.

        Each has ``passed``, ``p_value``, ``finding`` and ``remedy``. A check fails only
        if the violation is statistically significant, is large, and is not already
        accounted for by the fit's covariance.
        """
        return self.check_report.to_frame()

    @property
    def undefined_reasons(self) -> list[str]:
        return notes.explain_undefined_statistics(self)

    @property
    def notes(self) -> list[str]:
        """Dropped rows, rows of leverage one, and why any statistic is undefined."""
        return super().notes + notes.list_informational_notes(self)

    def list_effects(self) -> list[tuple[str, ...]]:
        """Return the inputs and pairs whose effect is not a single coefficient."""
        spec = self.spec
        has_basis = self.linear_fit.expansion is not None
        includes_every_input = has_basis or len(spec.input_names) == 1
        effects = []
        for term in [] if spec.absorbed else spec.terms:
            is_numeric = len(term.variables) == 1 and not term.categorical_factors
            is_curve = is_numeric and (includes_every_input or not term.is_variable)
            if is_curve or len(term.variables) == 2:
                effects.append(term.variables)
        return list(dict.fromkeys(effects))

    def predict_interval(
        self,
        new: Any = None,
        kind: str = "confidence",
        *,
        alpha: float = 0.05,
        weights: Any = None,
    ) -> pd.DataFrame:
        """Return ``fit``, its standard error ``se``, ``lower`` and ``upper`` by row.

        A "confidence" interval is for the mean at one row, a "band" for the mean at all
        rows at once, and a "prediction" interval for a new response. A prediction
        interval uses the local noise variance unless the covariance is classical; after
        a weighted fit it needs the new rows' ``weights``.
        """
        rows = self.encode_rows(new)
        if weights is not None:
            row_count = rows.source_row_count
            if np.isscalar(weights):
                weights = np.full(row_count, weights)
            weights = align_numbers(weights, "weights", row_count, rows.source_index)
            if not (weights > 0).all():
                raise InputError("The new rows' weights must be positive numbers.")
            rows = replace(rows, weights=rows.select_source_rows(weights))
        return self._build_interval_table(rows, kind, alpha)

    def t_test(self, hypothesis: Any) -> Any:
        """Test each contrast: text such as ``"age = ldl"``, a dict or a matrix.

        Returns statsmodels' ``ContrastResults``: ``effect``, ``sd``, ``tvalue``,
        ``pvalue``, ``conf_int()``.
        """
        return hypotheses.run_t_test(self, hypothesis)

    def f_test(self, hypothesis: Any) -> Any:
        """Test contrasts jointly, such as ``"age = 0, ldl = 0"``.

        The result has ``fvalue`` and ``pvalue``.
        """
        return hypotheses.run_f_test(self, hypothesis)

    def anova(self, other: OLSResult | None = None, *, typ: int = 2) -> pd.DataFrame:
        """Return F tests by term, or against the nested fit ``other``.

        The tests use the (larger) fit's covariance. Type 2 tests each term after all
        others that do not contain it; type 1 adds the terms in order.
        """
        options.validate_choice("typ", typ, (1, 2))
        if other is None:
            return anova.build_anova_table(self.params_fit, is_sequential=typ == 1)
        if not isinstance(other, OLSResult):
            raise InputError(
                "anova compares with another result of ols, not "
                f"{type(other).__name__}."
            )
        return anova.compare_nested_fits(self, other)

    def influence(self) -> pd.DataFrame:
        """Return each row's influence measures, in closed form.

        ``hat_diag`` is the leverage, ``standard_resid`` and ``student_resid`` the
        internally and externally studentised residuals, ``cooks_d`` Cook's distance,
        and ``loo_resid`` the leave-one-out residual.
        """
        self.model_data.verify_checksum()
        leverage = self.regression.leverage
        one_minus_leverage = np.where(leverage < 1, 1 - leverage, np.nan)
        adjusted_residuals = self.regression.residuals / np.sqrt(one_minus_leverage)
        standardised = adjusted_residuals / (self.sigma or np.nan)
        deleted_rss = self.ssr - adjusted_residuals**2  # leave-one-out RSS
        is_defined = (deleted_rss > 16 * EPS * self.ssr) & (self.df_resid > 1)
        deleted_rss = np.where(is_defined, deleted_rss, np.nan)
        studentised = adjusted_residuals * np.sqrt((self.df_resid - 1) / deleted_rss)
        rank = max(self.regression.rank, 1)
        columns = {
            "hat_diag": leverage,
            "standard_resid": standardised,
            "student_resid": studentised,
            "cooks_d": standardised**2 * leverage / (one_minus_leverage * rank),
            "loo_resid": self.linear_fit.solution.resid[0] / one_minus_leverage,
        }
        return pd.DataFrame(columns, self.model_data.index)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the checks, coefficients and notes, for a terminal or a notebook."""
        from .ols_summary import summarise_fit

        return summarise_fit(self, self.check_report, self.singularity, alpha)

    def get_coefficient_columns(self) -> dict[str, pd.Series]:
        """Return the columns of the coefficient table under their attribute names."""
        names = ("params", "bse", "tvalues", "pvalues")
        columns = {name: getattr(self, name) for name in names}
        return columns | dict(self.conf_int()) | {"df": self.df}

    def to_xarray(self) -> xr.Dataset:
        """Return the coefficients along ``term``, the measures of fit and the notes."""
        import xarray as xr

        columns = self.get_coefficient_columns()
        columns["vif"] = self.singularity.vif.reindex(self.names)
        variables = {k: ("term", x.to_numpy(copy=True)) for k, x in columns.items()}
        attrs = {
            "kind": "ols",
            "formula": self.formula or "",
            "cov_type": self.cov_type,
            "notes": "\n".join(self.notes),
        }
        return xr.Dataset(
            variables | self.get_statistics(), coords={"term": self.names}, attrs=attrs
        )
