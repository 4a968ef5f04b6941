"""The two classification scenarios of ESL section 2.3.3."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import options
from .._numerics import Floats
from ..data import arrays
from ..errors import InputError
from .gaussian_mixture import GaussianMixture

# A separate stream keeps the centres independent of a sample drawn with the same seed.
# This stream index was selected so that seed 0 gives a typical set of centres.
_CENTRE_STREAM = 5


def scenario1(
    means: ArrayLike | None = None,
    variance: float = 1.0,
    dim: int | None = None,
    *,
    priors: ArrayLike | None = None,
    covariance: ArrayLike | None = None,
) -> GaussianMixture:
    """Create the scenario with one Gaussian per class.

    The Bayes boundary is linear if the classes share a covariance.

    Parameters
    ----------
    means : array of shape (2, inputs), optional
        The class means. By default (1, 0) and (0, 1), padded with zeros to ``dim``.
    dim : int, optional
        The number of inputs.
    variance, priors, covariance
        As in `GaussianMixture`.

    Examples
    --------
    >>> import esl_stats as es
    >>> round(es.scenario1().bayes_error(), 5)
    0.23975
    """
    centres = _resolve_class_means(means, dim, covariance)
    return GaussianMixture(centres, variance, priors=priors, covariance=covariance)


def scenario2(
    seed: int = 0,
    centres: Any = None,
    *,
    means: ArrayLike | None = None,
    variance: float = 0.2,
    dim: int | None = None,
    components: int = 10,
    priors: ArrayLike | None = None,
    covariance: ArrayLike | None = None,
) -> GaussianMixture:
    """Create the scenario with ten low-variance Gaussians per class.

    The Bayes boundary is nonlinear and disconnected.

    Parameters
    ----------
    seed : int
        The seed of the centres, which are drawn once, around ``means`` with variance 1.
        The default seed gives typical centres and a clearly nonlinear boundary.
    centres : array, optional
        Fixed centres to use instead, with those of class 0 first.
    means, dim
        As in `scenario1`.
    components : int
        The number of centres per class.
    variance, priors, covariance
        As in `GaussianMixture`.

    Examples
    --------
    >>> import esl_stats as es
    >>> es.scenario2().centres.shape
    (20, 2)
    """
    if centres is None:
        seed = options.validate_integer("seed", seed, 0)
        components = options.validate_integer("components", components)
        means = _resolve_class_means(means, dim, covariance).repeat(components, axis=0)
        rng = np.random.default_rng([seed, _CENTRE_STREAM])
        centres = means + rng.standard_normal(means.shape)
    return GaussianMixture(centres, variance, priors=priors, covariance=covariance)


def _resolve_class_means(means: Any, dim: int | None, covariance: Any) -> Floats:
    """Return the validated or default class means, shaped (2, inputs)."""
    if means is None:
        if dim is None:
            dim = np.shape(covariance)[-1] if np.ndim(covariance) > 1 else 2
        return np.eye(2, options.validate_integer("dim", dim))
    means = arrays.convert_inputs(means).X
    if len(means) != 2 or dim not in (None, means.shape[1]):
        raise InputError(
            f"means has shape {means.shape}. Pass two rows, one for each class, with "
            f"one column per input (dim={dim})."
        )
    return means
