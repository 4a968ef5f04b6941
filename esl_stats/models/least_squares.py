"""Least squares regression as a `Smoother`."""

from typing import Any, Self

from .. import options
from ..data.model_data import ModelData
from ..errors import warn
from .bases.basis import Basis
from .bases.splines import Spline
from .linear_fit import ON_SINGULAR_CHOICES, LinearFit, LinearFits, choose_basis
from .smoother import FitsAndSetting, Smoother, TrainedModel
from .tuning import TuningResult
from .validation import get_fitted_attribute


class LeastSquares(Smoother):
    """Least squares with an intercept (ESL equation 2.6), optionally on a basis.

    Parameters
    ----------
    basis : Polynomial, Spline, RadialBasis or function, optional
        A function maps the input array, shaped (rows, inputs), to the columns to fit.
    on_singular : {"warn", "drop", "raise"}
        If columns are linearly dependent: return NaN for what is not estimable, drop
        the later columns, or raise an error.

    Attributes
    ----------
    coef_, intercept_
        For the columns named in ``terms_``: the inputs, the raw powers, or the basis
        functions.
    basis_
        The basis used, with its selected size.

    Examples
    --------
    >>> import esl_stats as es
    >>> es.LeastSquares().fit([[0], [1], [2]], [1, 3, 5]).coef_
    array([2.])
    """

    family = "linear"
    setting_name = "basis"
    undefined_reason = (
        "it is not estimable from the other rows, whose columns are linearly dependent."
    )

    def __init__(self, basis: Any = None, *, on_singular: str = "warn") -> None:
        self.basis = basis
        self.on_singular = on_singular

    @property
    def is_tuned(self) -> bool:
        return isinstance(self.basis, Basis) and self.basis.is_tuned

    def validate_parameters(self, row_count: int, p: int) -> None:
        options.validate_choice("on_singular", self.on_singular, ON_SINGULAR_CHOICES)

    def make_fits(self, training: ModelData, scaled: bool) -> LinearFits:
        return LinearFits(training, on_singular=self.on_singular)

    def choose(self, training: ModelData, scaled: bool) -> TuningResult:
        return choose_basis(training, self.basis)

    def make_tuned_copy(self) -> Smoother | None:
        if isinstance(self.basis, Spline):
            return LeastSquares(Spline(), on_singular="drop")
        return None

    def make_low_bias_fits(self, trained: TrainedModel) -> FitsAndSetting:
        basis = trained.setting
        if not isinstance(basis, Basis):  # assume the user's columns are well specified
            return trained.fits, basis
        return (
            LinearFits(trained.training, on_singular="drop"),
            basis.make_larger(*trained.training.X.shape),
        )

    def describe_setting(self, trained: TrainedModel) -> str:
        basis = trained.setting
        return "" if basis is None else getattr(basis, "__name__", None) or repr(basis)

    def fit_training(self, training: ModelData) -> Self:
        super().fit_training(training)
        fit = self.linear_fit
        if fit.aliased.size:
            warn(fit.format_singularity_warning())
        coef = fit.compute_coef()
        if len(coef) == 1:
            coef = coef[0]
        self.intercept_ = coef.T[0]
        self.coef_ = coef[..., 1:]
        self.terms_ = fit.names[1:]
        return self

    @property
    def linear_fit(self) -> LinearFit:
        """The least-squares solution, with its rank and linear dependencies."""
        trained = get_fitted_attribute(self)
        return trained.fits.fit(trained.setting)

    @property
    def df_(self) -> float:
        return float(self.linear_fit.solution.rank)


def is_plain_least_squares(model: object) -> bool:
    """Return whether ``model`` is `LeastSquares` without a basis."""
    return isinstance(model, LeastSquares) and model.basis is None
