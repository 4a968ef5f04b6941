"""A classification scenario in which each of two classes is a mixture of Gaussians."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, ndtr

from .. import options
from .._numerics import Floats, Indices
from ..data import arrays
from ..errors import InputError, format_count
from .integration import generate_mixture_points
from .scenario import Truth, compute_excess_error


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """Two classes. Each row is a random centre of its class plus Gaussian noise.

    Parameters
    ----------
    centres : array of shape (2 m, inputs)
        The m centres of class 0 (blue), then the m centres of class 1 (red).
    variance : float
        The noise variance of each input, unless ``covariance`` is given.
    priors : pair of floats, optional
        The prior probability of each class; equal by default.
    covariance : matrix, or one matrix for each class, optional
        The noise covariance; ``variance`` times the identity by default.

    Examples
    --------
    >>> import esl_stats as es
    >>> scenario = es.GaussianMixture([[0.0], [2.0]], priors=[0.8, 0.2])
    >>> scenario.posterior([[1.0]]).round(2)
    array([0.2])
    """

    centres: Floats
    variance: float = 1.0
    _: KW_ONLY
    priors: Any = None
    covariance: Any = None
    classifies = True

    def __post_init__(self) -> None:
        centres = _copy_read_only(arrays.convert_inputs(self.centres).X)
        if not centres.size or len(centres) % 2 or not np.isfinite(centres).all():
            raise InputError(
                f"centres has shape {centres.shape} and must be finite, with the same "
                "number of rows for each class. List the rows of class 0 first."
            )
        variance = options.validate_number("variance", self.variance, 0)
        vars(self).update(  # the dataclass is frozen
            centres=centres,
            variance=variance,
            priors=_validate_priors(self.priors),
            covariance=_validate_covariance(
                self.covariance, variance, centres.shape[1]
            ),
        )

    @property
    def dim(self) -> int:
        """The number of inputs."""
        return self.centres.shape[1]

    @cached_property
    def _component_count(self) -> int:
        """The number of Gaussians in each class."""
        return len(self.centres) // 2

    @cached_property
    def _class_centres(self) -> Floats:
        """The centres, shaped (classes, components, inputs)."""
        return self.centres.reshape(2, -1, self.dim)

    @cached_property
    def _cholesky_factors(self) -> Floats:
        return np.linalg.cholesky(self.covariance)

    @property
    def _has_shared_covariance(self) -> bool:
        return np.array_equal(*self.covariance)

    @property
    def _has_linear_boundary(self) -> bool:
        return self._component_count == 1 and self._has_shared_covariance

    def describe(self) -> dict[str, Any]:
        """Return the parameters as JSON data, with a description under "text"."""
        if self._component_count == 1:
            text = "Each class is one Gaussian"
        else:
            text = f"Each class is a mixture of {self._component_count} Gaussians"
        if (self.covariance == self.variance * np.eye(self.dim)).all():
            text += f" of variance {self.variance:g}"
        elif self._has_shared_covariance:
            text += " with a shared covariance"
        else:
            text += " with a class-specific covariance"
        if self._has_linear_boundary:
            text += ", so the Bayes boundary is linear"
        elif self.dim > 1:
            text += ", so the Bayes boundary is nonlinear"
        if self.priors[0] != 0.5:
            text += f". Class 1 has prior probability {self.priors[1]:.0%}"
        return {
            "text": text + ".",
            "variance": self.variance,
            "centres": self.centres.tolist(),
            "priors": self.priors.tolist(),
            "covariance": self.covariance.tolist(),
        }

    def sample(
        self, n: int = 200, seed: Any = None, *, balanced: bool = True
    ) -> tuple[Floats, Indices]:
        """Draw X, shaped (n, inputs), and 0/1 labels.

        If ``balanced``, the class counts are fixed and their order is random.
        Otherwise the rows are independent.
        """
        rng = np.random.default_rng(seed)
        return self.draw(rng, options.validate_integer("n", n), balanced)

    def _draw_labels(self, rng: np.random.Generator, n: int, balanced: bool) -> Indices:
        if self.priors[0] == 0.5:
            if balanced:
                return (rng.permutation(n) + (rng.integers(2) if n % 2 else 0)) % 2
            return rng.integers(2, size=n)
        # Systematic sampling rounds the expected class count up or down without bias.
        uniform = (rng.permutation(n) + rng.random()) / n if balanced else rng.random(n)
        return (uniform < self.priors[1]).astype(int)

    def draw(
        self, rng: np.random.Generator, n: int, balanced: bool
    ) -> tuple[Floats, Indices]:
        """Draw a training set from ``rng``, as in `sample`."""
        y = self._draw_labels(rng, n, balanced)
        component_count = self._component_count
        components = rng.integers(component_count, size=n) if component_count > 1 else 0
        Z = rng.standard_normal((n, self.dim))
        factors = self._cholesky_factors
        noise = np.where(y[:, None], Z @ factors[1].T, Z @ factors[0].T)
        return self._class_centres[y, components] + noise, y

    def _compute_log_joint(self, X: Floats, label: int) -> Floats:
        """Return log p(x, label), up to a term that is the same for both classes."""
        origin = self.centres.mean(axis=0)
        factor = self._cholesky_factors[label]
        whitening = np.linalg.inv(factor).T
        Z = (X - origin) @ whitening
        centres = (self._class_centres[label] - origin) @ whitening
        scores = centres @ Z.T - np.sum(centres**2, axis=1)[:, None] / 2
        max_scores = scores.max(axis=0)
        log_joint = max_scores + np.log(np.exp(scores - max_scores).sum(axis=0))
        log_joint += np.log(self.priors[label])
        if not self._has_shared_covariance:
            log_joint -= np.sum(Z**2, axis=1) / 2
            log_joint -= np.log(factor.diagonal()).sum()
        return log_joint

    def log_odds(self, X: Any) -> Floats:
        """Return log(P(class 1 | x) / P(class 0 | x)), zero on the Bayes boundary."""
        inputs = arrays.convert_inputs(X)
        X = inputs.X
        if X.shape[1] != self.dim:
            raise InputError(
                f"X has {format_count(X.shape[1], 'column')}, but the scenario has "
                f"{format_count(self.dim, 'input')}. Pass one column for each input."
            )
        arrays.check_complete(inputs)
        return self._compute_log_joint(X, 1) - self._compute_log_joint(X, 0)

    def posterior(self, X: Any) -> Floats:
        """Return P(class 1 | x) for each row of X."""
        return expit(self.log_odds(X))

    def bayes_boundary(self, limits: Any = None) -> list[Floats]:
        """Return the curves, each shaped (points, 2), on which the posterior is 0.5.

        The scenario must have two inputs. ``limits`` is ((x1 min, x1 max), (x2 min,
        x2 max)); by default it extends four standard deviations beyond the centres.
        """
        from contourpy import contour_generator

        if self.dim != 2:
            raise InputError(
                f"bayes_boundary requires 2 inputs, but the scenario has {self.dim}. "
                "Use log_odds(X), which is zero on the boundary."
            )
        if limits is None:
            padding = 4 * np.sqrt(self.covariance.max())
            limits = zip(
                self.centres.min(axis=0) - padding, self.centres.max(axis=0) + padding
            )
        x1, x2 = np.meshgrid(*(np.linspace(low, high, 300) for low, high in limits))
        log_odds = self.log_odds(np.column_stack([x1.ravel(), x2.ravel()]))
        contours = contour_generator(
            x1, x2, log_odds.reshape(x1.shape), line_type="Separate"
        )
        return list(map(np.asarray, contours.lines(0.0)))

    def truth(self, n: int, points: int | None) -> Truth:
        """Return ``points`` integration points, which do not depend on ``n``."""
        X = _get_cached_points(
            self.priors.repeat(self._component_count).tobytes(),
            self.centres.tobytes(),
            self._cholesky_factors.repeat(self._component_count, axis=0).tobytes(),
            dim=self.dim,
            point_count=points or (3072 if self.dim <= 2 else 16384),
        )
        posterior = self.posterior(X)
        return Truth(X, posterior, posterior * (1 - posterior), "integration")

    @cached_property
    def fine_truth(self) -> Truth:
        """The truth at enough points to integrate an error rate to about 1e-4."""
        return self.truth(n=0, points=2**16 if self.dim <= 2 else 2**18)

    def bayes_error(self) -> float:
        """Return the minimum error rate of any classifier."""
        if self._has_linear_boundary:
            mean_difference = self.centres[1] - self.centres[0]
            coef = np.linalg.solve(self.covariance[0], mean_difference)
            prior_log_odds = np.log(self.priors[1] / self.priors[0])
            intercept = prior_log_odds - self.centres.mean(axis=0) @ coef
            return self.linear_error(intercept, coef, threshold=0.0)
        posterior = self.fine_truth.mean
        return float(np.minimum(posterior, 1 - posterior).mean())

    def population_coef(self, n: int | None = None) -> Floats:
        """Return the population least-squares coefficients of the label on (1, x)."""
        mean = self.priors @ self._class_centres.mean(axis=1)
        offsets = self._class_centres - mean
        between_cov = offsets.mT @ offsets / self._component_count
        total_covariance = np.tensordot(self.priors, between_cov + self.covariance, 1)
        label_covariance = self.priors[1] * offsets[1].mean(axis=0)
        slopes = np.linalg.solve(total_covariance, label_covariance)
        return np.append(self.priors[1] - mean @ slopes, slopes)

    def linear_error(
        self, intercept: float, coef: Floats, threshold: float = 0.5
    ) -> float:
        """Return the exact error rate of the rule intercept + coef'x > threshold."""
        if not coef.any():
            return float(self.priors[0 if intercept > threshold else 1])
        margins = self._class_centres @ coef + (intercept - threshold)
        z = margins / np.sqrt(self.covariance @ coef @ coef)[:, None]
        return float(self.priors @ [ndtr(z[0]).mean(), ndtr(-z[1]).mean()])

    def error(self, classifier: Any) -> float:
        """Return the true error rate of a fitted two-class classifier.

        Its second label, in sorted order, denotes class 1. The result is exact for a
        linear `Classifier`, and otherwise a numerical integral of the posterior.
        """
        classes = getattr(classifier, "classes_", None)
        if classes is None or len(classes) != 2:
            raise InputError(
                "classifier must be fitted to exactly two classes. Pass one such as "
                "Classifier(KNN(15)).fit(X, y)."
            )
        boundary = getattr(classifier, "boundary_", None)
        if (
            boundary is not None
            and boundary.coef.shape == (self.dim,)
            and np.isfinite(boundary.coef).all()
        ):
            return self.linear_error(*boundary)
        points = arrays.attach_feature_names(classifier, self.fine_truth.points)
        predicts_one = np.asarray(classifier.predict(points)) == classes[1]
        excess_error = compute_excess_error(self.fine_truth.mean, predicts_one)
        return self.bayes_error() + float(excess_error)


def _copy_read_only(values: ArrayLike) -> Floats:
    array = np.array(values, float, order="C")
    array.flags.writeable = False
    return array


def _validate_priors(priors: ArrayLike | None) -> Floats:
    values = _copy_read_only([0.5, 0.5] if priors is None else priors)
    if values.shape == (2,) and values.min() > 0 and np.isclose(values.sum(), 1):
        return values
    raise InputError(
        f"priors={priors!r} is not valid. Pass two positive numbers that sum to 1."
    )


def _validate_covariance(
    covariance: ArrayLike | None, variance: float, dim: int
) -> Floats:
    """Return both classes' covariances, shaped (2, dim, dim); isotropic by default."""
    if covariance is None:
        covariance = variance * np.eye(dim)
    shape = (2, dim, dim)
    values = np.asarray(covariance, float)
    if (
        values.shape in (shape, shape[1:])
        and np.isfinite(values).all()
        and np.allclose(values, values.mT)
        and np.linalg.eigvalsh(values).min() > 0
    ):
        return _copy_read_only(np.broadcast_to(values, shape))
    raise InputError(
        f"covariance, of shape {values.shape}, is not valid. Pass a symmetric, "
        f"positive definite {dim} by {dim} matrix, or one for each class."
    )


@lru_cache(maxsize=16)
def _get_cached_points(
    weights: bytes, centres: bytes, factors: bytes, *, dim: int, point_count: int
) -> Floats:
    """Call `generate_mixture_points`. Arrays are passed as bytes to be hashable."""
    points = generate_mixture_points(
        np.frombuffer(weights),
        np.frombuffer(centres).reshape(-1, dim),
        np.frombuffer(factors).reshape(-1, dim, dim),
        point_count,
    )
    return _copy_read_only(points)
