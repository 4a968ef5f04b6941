"""Gaussian radial bases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ... import options
from ..._numerics import Floats
from ..._numerics.lstsq.solver import check_design_size
from ...data import arrays
from ...errors import InputError, format_count
from .basis import Basis, Expansion


@dataclass(repr=False)
class RadialBasis(Basis):
    """Gaussian functions exp(-|x - c|^2 / (2 width^2)), in the units of the inputs.

    Parameters
    ----------
    centres : int or array of shape (centres, inputs)
        An integer selects that many centres by k-means on the training inputs.
    width : float, optional
        By default, the mean distance from a centre to the nearest other centre.

    Examples
    --------
    >>> import esl_stats as es
    >>> model = es.LeastSquares(es.RadialBasis([0, 3]))
    >>> model.fit([[0], [1], [2], [3]], [1, 2, 2, 0]).terms_
    ['rbf[1]', 'rbf[2]']
    """

    centres: Any = 10
    width: float | None = None

    def make_larger(self, row_count: int, p: int) -> Self:
        if np.ndim(self.centres):
            return self
        return replace(
            self, centres=max(min(2 * self.centres, row_count // 2), self.centres)
        )

    def expand(self, X: Floats, names: Sequence[str], intercept: bool) -> Expansion:
        from scipy.spatial import KDTree

        if np.ndim(self.centres):
            check_design_size(len(X), len(self.centres), "Use fewer centres.")
            centres = arrays.convert_inputs(self.centres, allow_1d=True).X.copy()
        else:
            centre_count = options.validate_integer("centres", self.centres)
            check_design_size(len(X), centre_count, "Use fewer centres.")
            centres = _find_k_means_centres(X, centre_count)
        centre_count, p = centres.shape
        if p != X.shape[1] or not centre_count or not np.isfinite(centres).all():
            raise InputError(
                f"centres has shape {centres.shape}. Pass at least one row of "
                f"{format_count(X.shape[1], 'finite value')}."
            )
        if self.width is not None:
            width = options.validate_number("width", self.width, 0)
        elif centre_count > 1:
            distances, _ = KDTree(centres).query(centres, k=2)
            width = distances[:, 1].mean() or 1.0
        else:
            width = np.sqrt(X.var(axis=0).sum()) or 1.0
        return Expansion(
            partial(_evaluate_gaussians, centres, width),
            [f"rbf[{i + 1}]" for i in range(centre_count)],
        )


def _find_k_means_centres(X: Floats, centre_count: int) -> Floats:
    """Return the k-means centres, or the distinct rows of X if they are too few."""
    from sklearn.cluster import KMeans

    # Round to a fine grid and sort, so that neither origin nor row order has an effect.
    origin = X.min(axis=0)
    step = (np.ptp(X, axis=0).max() or 1.0) / 2**20
    points = np.unique(np.round((X - origin) / step), axis=0)
    if centre_count < len(points):
        stride = 1 + len(points) // max(20_000, 4 * centre_count)
        k_means = KMeans(centre_count, n_init=1, random_state=0)
        points = k_means.fit(points[::stride]).cluster_centers_
    return origin + step * points


def _evaluate_gaussians(centres: Floats, width: float, X: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    return np.exp(cdist(X, centres, "sqeuclidean") / (-2 * width * width))
