"""A regression scenario y = f(x) + noise, for any function, inputs and noise."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .. import options
from .._numerics import Floats
from ..data import arrays
from ..data.alignment import align_numbers
from ..errors import InputError, format_count
from .scenario import Truth, fit_linear_coef

# Independent random streams derived from the scenario's seed.
_DESIGN_STREAM = 0
_TEST_STREAM = 1
_POPULATION_STREAM = 2
_POPULATION_VALUE_COUNT = 2**21  # rows times inputs


@dataclass(frozen=True, eq=False)
class RegressionScenario:
    """The additive error model of ESL equation 2.29.

    Parameters
    ----------
    f : function
        Maps X, shaped (rows, inputs), to the mean of each row.
    inputs : function or array
        ``inputs(rng, n)`` draws X. An array is a fixed design.
    noise : float or function
        The noise standard deviation, or a function of X that returns it for each row.
    fixed : bool
        Draw the design once for each n, and reuse it in every replication.
    at : array, optional
        The points at which errors are measured; `simulate` then also reports each
        point. By default errors are averaged over the distribution of the inputs, or
        over the rows of a fixed design.
    errors : function, optional
        ``errors(rng, n)`` draws noise of mean 0 and variance 1; normal by default.
    seed : int
        The seed of the fixed design and the test points.

    Examples
    --------
    >>> import esl_stats as es
    >>> inputs = lambda rng, n: rng.normal(size=(n, 1))
    >>> es.RegressionScenario(lambda X: X[:, 0] ** 2, inputs, noise=0.5).bayes_error()
    0.25
    """

    f: Callable[[Floats], Any]
    inputs: Any
    noise: Any = 1.0
    _: KW_ONLY
    fixed: bool = False
    at: Any = None
    errors: Callable[[np.random.Generator, int], Any] | None = None
    seed: int = 0
    classifies = False

    def __post_init__(self) -> None:
        if not callable(self.f):
            raise InputError(
                f"f={self.f!r} is not a function. Pass f(X), which returns the mean of "
                "each row."
            )
        noise = self.noise
        if not callable(noise) and options.validate_number("noise", noise) < 0:
            raise InputError(
                f"noise={noise!r} is negative. Pass a standard deviation, or a "
                "function of X."
            )
        options.validate_integer("seed", self.seed, 0)
        # The dataclass is frozen, so converted fields are set through vars().
        if not callable(self.inputs):
            design = _validate_points(self.inputs, "inputs")
            vars(self).update(inputs=design, fixed=True)
        if self.at is not None:
            input_count = self._draw_test_inputs(2).shape[1]
            is_single_point = np.ndim(self.at) == 1 and input_count > 1
            points = _validate_points([self.at] if is_single_point else self.at, "at")
            if points.shape[1] != input_count:
                raise InputError(
                    f"at has {format_count(points.shape[1], 'column')}, but inputs has "
                    f"{input_count}. Pass one column for each input."
                )
            vars(self).update(at=points)

    def describe(self) -> dict[str, Any]:
        """Return the parameters as JSON data, with a description under "text"."""
        noise = "a function of x" if callable(self.noise) else float(self.noise)
        if self.at is not None:
            domain = "the chosen points"
        else:
            domain = "the design rows" if self.fixed else "the input distribution"
        return {
            "text": (
                f"Regression on a {'fixed' if self.fixed else 'random'} design, with "
                f"noise standard deviation {noise}. Errors are averaged over {domain}."
            ),
            "f": getattr(self.f, "__name__", "f"),
            "noise": noise,
            "fixed": self.fixed,
            "at": None if self.at is None else self.at.tolist(),
        }

    def _draw_inputs(self, rng: np.random.Generator, n: int) -> Floats:
        X = self.inputs
        if callable(X):
            X = _validate_points(X(rng, n), "inputs")
        if len(X) != n:
            raise InputError(
                f"inputs gives {format_count(len(X), 'row')}, but n={n}. Set n to the "
                "row count of an array, or return n rows from a function."
            )
        return X

    def _draw_seeded_inputs(self, stream: int, n: int) -> Floats:
        """Draw inputs that depend only on the scenario's seed, ``stream`` and ``n``."""
        return self._draw_inputs(np.random.default_rng([self.seed, stream, n]), n)

    def _draw_test_inputs(self, n: int) -> Floats:
        """Draw ``n`` test points, or return all of ``inputs`` if it is an array."""
        if callable(self.inputs):
            return self._draw_seeded_inputs(_TEST_STREAM, n)
        return self.inputs

    def design(self, n: int | None = None) -> Floats:
        """Return the fixed design of ``n`` rows."""
        if n is None:
            if callable(self.inputs):
                raise InputError("n is required, because inputs is a function.")
            n = len(self.inputs)
        return self._draw_seeded_inputs(_DESIGN_STREAM, n)

    def mean(self, X: Floats) -> Floats:
        """Return f at each row of X."""
        return _validate_row_values(self.f(X.copy()), "f", len(X))

    def deviation(self, X: Floats) -> Floats:
        """Return the noise standard deviation at each row of X."""
        values = self.noise(X.copy()) if callable(self.noise) else self.noise
        values = _validate_row_values(values, "noise", len(X))
        if (values < 0).any():
            raise InputError(
                "noise(X) is negative for some rows. Return a standard deviation."
            )
        return values

    def sample(self, n: int = 200, seed: Any = None) -> tuple[Floats, Floats]:
        """Draw X, shaped (n, inputs), and y, shaped (n,)."""
        rng = np.random.default_rng(seed)
        X, y = self.draw(rng, options.validate_integer("n", n), balanced=False)
        return X.copy(), y

    def draw(
        self, rng: np.random.Generator, n: int, balanced: bool
    ) -> tuple[Floats, Floats]:
        """Draw a training set from ``rng``. ``balanced`` is ignored."""
        X = self.design(n) if self.fixed else self._draw_inputs(rng, n)
        errors = rng.standard_normal(n) if self.errors is None else self.errors(rng, n)
        errors = _validate_row_values(errors, "errors", n)
        return X, self.mean(X) + self.deviation(X) * errors

    def truth(self, n: int, points: int | None) -> Truth:
        """Return the truth at ``at``, the fixed design, or ``points`` random inputs."""
        origin = "chosen"
        if self.at is not None:
            X = self.at
        elif self.fixed:
            X = self.design(n)
        else:
            X = self._draw_test_inputs(points or 4096)
            origin = "random"
        return Truth(X, self.mean(X), self.deviation(X) ** 2, origin)

    def bayes_error(self) -> float:
        """Return the minimum mean squared error, which is the mean noise variance."""
        if not callable(self.noise):
            return float(self.noise) ** 2
        X = self._draw_test_inputs(2**16) if self.at is None else self.at
        return float(np.mean(self.deviation(X) ** 2))

    def population_coef(self, n: int | None = None) -> Floats:
        """Return the least-squares coefficients of f on (1, x).

        They are computed on the fixed design, or else on a very large sample.
        """
        if self.fixed:
            X = self.design(n)
        else:
            input_count = self._draw_test_inputs(2).shape[1]
            row_count = max(_POPULATION_VALUE_COUNT // input_count, 100 * input_count)
            X = self._draw_seeded_inputs(_POPULATION_STREAM, row_count)
        return fit_linear_coef(X, self.mean(X))


def _validate_points(values: Any, name: str) -> Floats:
    """Return a finite copy of the parameter ``name``, shaped (rows, inputs)."""
    X = np.array(arrays.convert_inputs(values, allow_1d=True).X, order="C")
    if not X.size or not np.isfinite(X).all():
        raise InputError(
            f"{name} is empty or not finite. Pass finite numbers, in at least one row "
            "and one column."
        )
    return X


def _validate_row_values(values: Any, name: str, row_count: int) -> Floats:
    """Return the result of the function ``name`` as one finite number per row."""
    if np.ndim(values) == 0:
        values = np.full(row_count, float(values))
    values = align_numbers(values, f"The result of {name}", row_count, None)
    if not np.isfinite(values).all():
        raise InputError(
            f"{name} returned NaN or infinity. Make it finite for all possible inputs."
        )
    return values
