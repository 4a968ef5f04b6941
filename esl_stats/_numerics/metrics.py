"""Coordinate transforms that define distances, and bounds on their rounding errors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from . import EPS, Floats
from .lstsq.factor import DATA_RELATIVE_ERROR, factorise

# Two distances near d are tied if they differ by at most
# tie_tolerance + RELATIVE_TIE_TOLERANCE * d. See `compute_tie_tolerance`.
RELATIVE_TIE_TOLERANCE = 64 * EPS
# Rounding the inputs can separate two equal distances by 2 EPS |x|. This bound allows
# for one more floating-point operation.
_INPUT_RELATIVE_ERROR = 4 * EPS


@dataclass(frozen=True)
class CoordinateTransform:
    """The affine map from inputs X to the coordinates Z = (X - centre) * scale.

    ``scale`` is a vector with one factor per column, or a matrix applied on the right.
    If ``centre`` is None, the map is the identity, and ``scale`` is 1 for each varying
    column and 0 for each constant column.
    """

    centre: Floats | None
    scale: Floats

    @classmethod
    def fit_identity(cls, X: Floats) -> CoordinateTransform:
        """Return the identity transform, which keeps the units of X."""
        # A constant column adds the same amount to every distance, so its rounding
        # error cannot break a tie. The first rows usually show that a column varies.
        is_varying = (X[:64] != X[0]).any(axis=0)
        if not is_varying.all():
            is_varying[~is_varying] = (X[:, ~is_varying] != X[0, ~is_varying]).any(
                axis=0
            )
        return cls(centre=None, scale=is_varying.astype(float))

    @classmethod
    def fit_standardised(
        cls, X: Floats, categories: Sequence[range] = ()
    ) -> CoordinateTransform:
        """Return the transform that gives each column of X unit standard deviation.

        Each column then adds 2 to the expected squared distance between two rows.
        ``categories`` lists the indicator columns of each categorical variable, whose
        levels are also mapped to a squared distance of 2 from each other.
        """
        centre = X.mean(axis=0)
        std = (X - centre).std(axis=0, ddof=min(1, len(X) - 1))
        is_varying = std > DATA_RELATIVE_ERROR * abs(centre)
        scale = is_varying / np.where(is_varying, std, 1.0)
        if categories:
            scale = np.diag(scale)
            for columns in categories:
                value_range = np.ptp(X[:, columns]) or 1.0
                scale[np.ix_(columns, columns)] = (
                    build_simplex_coding(len(columns)) / value_range
                )
        return cls(centre, scale)

    @classmethod
    def fit_whitened(cls, X: Floats) -> CoordinateTransform:
        """Return the whitening transform of X, which gives Mahalanobis distances."""
        T = factorise(
            X, Y=X[:, :0], weights=np.empty(0), intercept_count=1
        ).to_orthonormal
        scale = T[1:, 1:] * np.sqrt(len(X) - 1)
        if not scale.size:  # every column is constant
            scale = np.zeros((X.shape[1], 1))
        return cls(X.mean(axis=0), scale)

    def __call__(self, X: Floats) -> Floats:
        """Return the coordinates of the rows of X as a writable C-ordered array."""
        if self.centre is not None:
            X = _apply_scale(X - self.centre, self.scale)
        return np.require(X, requirements=["C", "W"])

    def compute_rounding_errors(self, X: Floats) -> Floats:
        """Return a bound on the rounding error of each transformed coordinate of X."""
        magnitudes = abs(X)
        if self.centre is not None:
            magnitudes += abs(X - self.centre)
        errors = _apply_scale(magnitudes, _INPUT_RELATIVE_ERROR * abs(self.scale))
        return np.ascontiguousarray(errors)

    def compute_tie_tolerance(self, X: Floats, *, manhattan: bool = False) -> Floats:
        """Return a bound on the rounding error of distances from each row of X."""
        if self.centre is None and not manhattan and self.scale.all():
            # Equivalent to the general case, but without temporary matrices.
            return _INPUT_RELATIVE_ERROR * np.sqrt(np.einsum("ij,ij->i", X, X))
        errors = self.compute_rounding_errors(X)
        if manhattan:
            return np.einsum("ij->i", errors)
        return np.sqrt(np.einsum("ij,ij->i", errors, errors))


def build_simplex_coding(column_count: int) -> Floats:
    """Return the matrix that maps indicator columns to vertices of a regular simplex.

    Any two levels, including the reference level, are then sqrt(2) apart.
    """
    return np.linalg.cholesky(np.eye(column_count) + 1)


def _apply_scale(X: Floats, scale: Floats) -> Floats:
    return X * scale if scale.ndim == 1 else X @ scale
