"""Brute-force reference implementations of the smoothers."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.preprocessing import PolynomialFeatures

KERNELS = {
    "gaussian": lambda u: np.exp(-(u**2 - u.min() ** 2) / 2),
    "tricube": lambda u: np.clip(1 - u**3, 0, None) ** 3,
    "epanechnikov": lambda u: np.clip(1 - u**2, 0, None),
    "box": lambda u: 1.0 * (u < 1),
}


def compute_knn_weights(distances, k, *, by_distance=False):
    """Return weights shaped (queries, rows) from exact distances of that shape.

    Rows tied at the k-th distance share the remaining weight equally.
    """
    kth_distance = np.sort(distances, axis=1)[:, [k - 1]]
    is_nearer = distances < kth_distance
    is_tied = distances == kth_distance
    remaining_weight = k - is_nearer.sum(axis=1, keepdims=True)
    tie_count = is_tied.sum(axis=1, keepdims=True)
    weights = is_nearer + is_tied * remaining_weight / tie_count
    if by_distance:
        is_zero = distances == 0
        inverse_distances = 1 / np.where(is_zero, 1, distances)
        has_zero = is_zero.any(axis=1, keepdims=True)
        weights *= np.where(has_zero, is_zero, inverse_distances)
    return weights / weights.sum(axis=1, keepdims=True)


def compute_leave_one_out_distances(X):
    """Return the distances between rows, with infinity from each row to itself."""
    distances = cdist(X, X)
    np.fill_diagonal(distances, np.inf)
    return distances


def fit_local_polynomial(X, y, query, kernel, degree, span=None, bandwidth=None):
    """Return the kernel-weighted least-squares fit at one query."""
    distances = np.linalg.norm(X - query, axis=1)
    if bandwidth is None:
        window_rows = min(int(len(X) * span + 1e-5), len(X))
        bandwidth = np.sort(distances)[window_rows - 1] * np.sqrt(max(span, 1))
    root_weights = np.sqrt(KERNELS[kernel](distances / bandwidth))
    design = PolynomialFeatures(degree).fit_transform((X - query) / bandwidth)
    coef = np.linalg.lstsq(design * root_weights[:, None], y * root_weights)[0]
    return coef[0]
