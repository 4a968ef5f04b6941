"""Kernel smoothing and local polynomial regression."""

import math
from functools import partial

import numpy as np
from sklearn.base import clone

from .. import options
from .._numerics import Floats
from .._numerics.local import binned
from .._numerics.local.fits import LocalFits
from .._numerics.local.kernels import KERNEL_NAMES, count_span_rows
from .._numerics.rows import select_evenly_spaced_rows
from ..data.model_data import ModelData
from ..errors import InputError, format_count
from .fits import Fits
from .smoother import FitsAndSetting, Smoother, TrainedModel
from .tuning import TuningPath, TuningResult
from .window_search import search_bandwidths, search_spans

_MAX_TERMS = 500
_MAX_SCORED_ROWS = 2_000
_MAX_SCORED_ROWS_SLIDING_WINDOW = 100_000

# The constants below apply to the low-bias fit on which intervals are centred.
_MAX_LOW_BIAS_TERMS = 70
_MIN_WINDOW_ROWS_PER_TERM = 3
_MIN_WINDOW_BINS_PER_TERM = 5
# A quadratic fit has more variance, which a window this much wider partly offsets.
_QUADRATIC_WIDTH_FACTOR = 1.15
# If the degree cannot be raised, the window keeps this fraction of its rows.
_SAME_DEGREE_ROW_FRACTION = 0.5


def _count_terms(degree: int, p: int) -> int:
    """Return the number of terms of a polynomial in p inputs."""
    return math.comb(p + degree, degree)


def make_low_bias_local_fits(
    trained: TrainedModel, *, kernel: int, degree: int, window: float, by_span: bool
) -> FitsAndSetting:
    """Return a local fit with less bias than one of ``degree``, and its window size.

    ``window`` is a span if ``by_span``, and otherwise a bandwidth. The degree is raised
    up to 2 if a window has enough rows; otherwise the window is narrowed.
    """
    model: Smoother = trained.model
    transform = model.build_distance_transform(trained.training, trained.scaled)
    X = trained.training.X
    Y = trained.training.Y
    row_count, p = X.shape

    def build_fits(X: Floats, Y: Floats, degree: int) -> LocalFits:
        return LocalFits(
            X, Y, transform, kernel=kernel, degree=degree, by_span=by_span, widen=True
        )

    if by_span:
        window_rows = min(window, 1.0) * row_count
    else:  # the effective row count is the inverse variance of the local mean
        Q = X[select_evenly_spaced_rows(30, X)]
        window_rows = 1 / np.median(
            build_fits(X, Y, degree=0).compute_variances(Q, window)
        )
    window_rows *= 1 + 1e-9  # so that an integer is not rounded to just below itself

    new_degree = degree
    for candidate_degree in range(degree + 1, 3):
        term_count = _count_terms(candidate_degree, p)
        has_enough_rows = _MIN_WINDOW_ROWS_PER_TERM * term_count <= window_rows
        if has_enough_rows and term_count <= _MAX_LOW_BIAS_TERMS:
            new_degree = candidate_degree
    row_factor = 1.0
    if new_degree == degree:
        row_factor = _SAME_DEGREE_ROW_FRACTION
    elif new_degree == 2:
        row_factor = _QUADRATIC_WIDTH_FACTOR ** min(p, 3)
    term_count = _count_terms(new_degree, p)
    if by_span:
        window = max(window * row_factor, (2 * term_count + 1) / row_count)
    else:
        window *= row_factor ** (1 / p)

    bin_count = binned.choose_bin_count(
        row_count, p, _MIN_WINDOW_BINS_PER_TERM * term_count * row_count / window_rows
    )
    build = partial(build_fits, degree=new_degree)
    if bin_count is None:
        return build(X, Y), window
    return binned.BinnedFits(X, Y, transform(X), bin_count, build), window


class _LocalSmoother(Smoother):
    """Validation and tuning shared by `KernelSmoother` and `LocalRegression`."""

    uses_distances = True
    undefined_reason = (
        "its window is empty, or has too few distinct rows for the degree. Widen the "
        "window."
    )
    kernel: str
    scale: bool | None
    degree: int
    bandwidth_: float

    @property
    def setting_name(self) -> str:
        return "bandwidth"

    @property
    def _uses_span(self) -> bool:
        return self.setting_name == "span"

    @property
    def has_setting_in_input_units(self) -> bool:
        return not (self._uses_span or self.is_tuned)

    def validate_parameters(self, row_count: int, p: int) -> None:
        options.validate_choice("kernel", self.kernel, KERNEL_NAMES)
        options.validate_choice("scale", self.scale, (None, False, True))
        options.validate_choice("degree", self.degree, (0, 1, 2))
        term_count = _count_terms(self.degree, p)
        if term_count > _MAX_TERMS:
            raise InputError(
                f"degree={self.degree} in {p} inputs needs {term_count:,} terms in "
                f"every window; the limit is {_MAX_TERMS}. Lower the degree or use "
                "fewer inputs."
            )
        if self.is_tuned:
            return
        window = options.validate_number(
            self.setting_name, getattr(self, self.setting_name), 0
        )
        if self._uses_span and count_span_rows(window, row_count) < 1:
            raise InputError(
                f"span={window} covers none of the {format_count(row_count, 'row')} "
                f"(n_samples={row_count}). Choose a larger span."
            )

    def _uses_sliding_window(self, training: ModelData) -> bool:
        return training.X.shape[1] == 1 and self.kernel != "gaussian"

    def make_fits(self, training: ModelData, scaled: bool) -> Fits:
        transform = self.build_distance_transform(training, scaled)

        def build_fits(X: Floats, Y: Floats) -> LocalFits:
            return LocalFits(
                X,
                Y,
                transform,
                kernel=KERNEL_NAMES.index(self.kernel),
                degree=int(self.degree),
                by_span=self._uses_span,
                widen=self.is_tuned,
            )

        X = training.X
        bin_count = binned.choose_bin_count(*X.shape)
        if bin_count and self.is_tuned and not self._uses_sliding_window(training):
            return binned.BinnedFits(X, training.Y, transform(X), bin_count, build_fits)
        return build_fits(X, training.Y)

    def choose(self, training: ModelData, scaled: bool) -> TuningResult:
        if not self.is_tuned:
            return TuningResult(float(getattr(self, self.setting_name)))
        max_rows = _MAX_SCORED_ROWS
        if self._uses_sliding_window(training):
            max_rows = _MAX_SCORED_ROWS_SLIDING_WINDOW
        elif len(training.X) > 4 * max_rows:
            max_rows //= 2
        path = TuningPath(partial(self.make_fits, scaled=scaled), training, max_rows)
        fits = path.fits
        if isinstance(fits, binned.BinnedFits):
            fits = fits.bin_fits
        if self._uses_span:
            if self.degree and training.X.shape[1] > 1:
                # A row of a rare level may not be estimable in any window.
                path.skip_undefined_rows(setting=0.05)
            search_spans(path, fits)
        else:
            search_bandwidths(path, fits)
        return path.select_best(self.setting_name)

    def make_tuned_copy(self) -> Smoother:
        return clone(self).set_params(**{self.setting_name: "loo"})

    def make_low_bias_fits(self, trained: TrainedModel) -> FitsAndSetting:
        return make_low_bias_local_fits(
            trained,
            kernel=KERNEL_NAMES.index(self.kernel),
            degree=int(self.degree),
            window=trained.setting,
            by_span=self._uses_span,
        )

    def describe_setting(self, trained: TrainedModel) -> str:
        unit = " standard deviations" if trained.scaled and not self._uses_span else ""
        return f"{self.setting_name}={trained.setting:.4g}{unit}"


class KernelSmoother(_LocalSmoother):
    """The kernel-weighted mean of the responses (Nadaraya-Watson, ESL equation 2.41).

    Parameters
    ----------
    bandwidth : float or "loo"
        The standard deviation of the Gaussian kernel, or the half-width of the others.
    kernel : {"gaussian", "tricube", "epanechnikov", "box"}
        "box" is the mean over the open ball whose radius is the bandwidth.
    scale : bool, optional
        Divide each input by its standard deviation first; the bandwidth is then in
        those units. By default this is tuned if the bandwidth is tuned, and a fixed
        bandwidth uses the original units.

    Attributes
    ----------
    bandwidth_ : float

    Examples
    --------
    >>> import esl_stats as es
    >>> es.KernelSmoother(1.5, "box").fit([[0], [1], [5]], [1, 3, 10]).predict([[0.0]])
    array([2.])
    """

    family = "kernel"
    degree = 0

    def __init__(
        self,
        bandwidth: float | str = "loo",
        kernel: str = "gaussian",
        scale: bool | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.scale = scale


class LocalRegression(_LocalSmoother):
    """A kernel-weighted polynomial fit around each query (ESL equation 2.42).

    Parameters
    ----------
    span : float or "loo"
        The fraction of the rows in each window, as in R's ``loess``.
    bandwidth : float or "loo", optional
        A fixed window width, used instead of the span.
    degree : {0, 1, 2}
    kernel : {"tricube", "gaussian", "epanechnikov", "box"}
    scale : bool, optional
        As in `KernelSmoother`.

    Attributes
    ----------
    span_ or bandwidth_ : float

    Examples
    --------
    >>> import esl_stats as es
    >>> model = es.LocalRegression(1.0).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.predict([[1.25]]).round(9)
    array([3.5])
    """

    family = "local"
    span_: float

    def __init__(
        self,
        span: float | str | None = "loo",
        bandwidth: float | str | None = None,
        degree: int = 1,
        kernel: str = "tricube",
        scale: bool | None = None,
    ) -> None:
        self.span = span
        self.bandwidth = bandwidth
        self.degree = degree
        self.kernel = kernel
        self.scale = scale

    @property
    def setting_name(self) -> str:
        return "span" if self.bandwidth is None else "bandwidth"

    def validate_parameters(self, row_count: int, p: int) -> None:
        if not (self._uses_span or self.span is None or options.is_loo(self.span)):
            raise InputError(
                f"span={self.span!r} and bandwidth={self.bandwidth!r} both set the "
                "window. Pass only one."
            )
        super().validate_parameters(row_count, p)
