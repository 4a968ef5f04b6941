"""Dispatch to the fastest of three equivalent algorithms for local regression.

`sliding` and `moments` solve normal equations and are faster. `per_query` computes the
smoother weights, applies to every problem, and recomputes the fits for which the others
are inaccurate. A setting is a span if ``by_span``, and otherwise a bandwidth.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...progress import check_estimated_runtime
from .. import Floats, Indices, Mask
from ..metrics import CoordinateTransform
from ..neighbours import sorting_network
from ..neighbours.kd_tree import Tree, build_tree, order_by_leaf
from ..rows import invert_permutation
from ..simd import LANE_COUNT, round_up_to_lanes
from ..threads import get_core_count, map_blocks
from . import moments, per_query, range_search, sliding
from .kernels import DEFAULT_CUTOFF, GAUSSIAN, MAX_CUTOFF, Windows
from .per_query import LocalFitResult

# `moments` sums over every row, at about a tenth of the cost per row of `per_query`.
_MIN_MOMENT_WINDOW_FRACTION = 0.1
_MAX_STORED_PRODUCTS = 2**23
# A block of queries in `moments` is limited by its work, and by sums that fit in cache.
_MAX_BLOCK_PRODUCTS = 2**24
_MAX_BLOCK_SUMS = 2**17
# In `per_query`, this value of rows * queries * terms takes about 0.25 seconds.
_MAX_BLOCK_OPERATIONS = 2**27
# Lower bounds on the time per row, query and product on a fast core.
_MOMENT_PRODUCT_SECONDS = 2e-11
_PER_QUERY_PRODUCT_SECONDS = 1e-10
_WEIGHT_COST_IN_PRODUCTS = 10
_MAX_LEAF_ROWS = 64
_MAX_UNSPLIT_ROWS = 512  # on so few rows, a tree is no faster than a single leaf


class Queries(NamedTuple):
    """The points at which to evaluate local fits."""

    X: Floats  # in the units of the inputs
    Z: Floats  # X in the coordinates of the `CoordinateTransform`
    rows: Indices | None = None  # each query's row index, if they are training rows
    leave_out: bool = False  # whether each query's row is excluded from its fit
    noise: Floats | None = None  # the variance of each training response; 1 if None

    def get_excluded_positions(self, positions: Indices) -> Indices:
        """Return the entry of ``positions`` for each query's excluded row, or -1."""
        return positions[self.rows] if self.leave_out else np.full(len(self.Z), -1)


class LocalFitDispatcher:
    """Fills a `LocalFitResult` for descending settings, by the fastest algorithm.

    Z holds the transformed training inputs. The data structures of each algorithm are
    built on first use.
    """

    def __init__(
        self,
        Z: Floats,
        Y: Floats,
        transform: CoordinateTransform,
        *,
        kernel: int,
        degree: int,
        by_span: bool,
    ) -> None:
        self.Z = Z
        self.Y = Y
        self.transform = transform
        self.kernel = kernel
        self.degree = degree
        self.by_span = by_span
        # Whether computing the distance to every row is cheap.
        self.is_small = len(Z) <= sorting_network.MAX_ROWS
        self.term_count = math.comb(Z.shape[1] + degree, degree)
        triangle_size = math.comb(self.term_count + 1, 2)
        self._product_count = triangle_size + self.term_count * Y.shape[1]

    @property
    def uses_sliding_window(self) -> bool:
        """Whether `sliding` applies: there is one input and the kernel is compact."""
        return self.Z.shape[1] == 1 and self.kernel != GAUSSIAN

    def fit(
        self,
        queries: Queries,
        settings: list[float],
        result: LocalFitResult,
        max_squared_norm: float,
    ) -> None:
        """Fill ``result``, from the normal equations if that is faster.

        ``result.squared_norms`` may then hold upper bounds. Fits whose bound exceeds
        ``max_squared_norm`` or is NaN are recomputed by `fit_from_weights`.
        """
        n = len(self.Z)
        query_count = len(queries.Z)
        windows = self._define_windows(settings, queries.leave_out)
        if self.uses_sliding_window:
            self._fit_by_sliding(queries, windows, result)
        elif (
            query_count >= LANE_COUNT
            and n * self._product_count <= _MAX_STORED_PRODUCTS
            and (
                self.is_small
                or self._estimate_coverage(settings[0]) >= _MIN_MOMENT_WINDOW_FRACTION
            )
        ):
            pair_count = query_count * n * len(settings)
            self._check_runtime(pair_count, _MOMENT_PRODUCT_SECONDS)
            self._fit_from_moments(queries, windows, result)
        else:
            self.fit_from_weights(queries, settings, result)
            return
        needs_refit = ~(result.squared_norms <= max_squared_norm)
        for s in np.flatnonzero(needs_refit.any(axis=1)).tolist():
            self.fit_from_weights(
                queries, [settings[s]], result.select_setting(s), mask=needs_refit[s]
            )

    def fit_from_weights(
        self,
        queries: Queries,
        settings: list[float],
        result: LocalFitResult,
        mask: Mask | None = None,
    ) -> None:
        """Fill ``result`` by `per_query` for the queries in ``mask``, or for all."""
        if mask is None:
            mask = np.ones(len(queries.Z), bool)
        if not self.is_small:
            window_rows = len(self.Z) * sum(map(self._estimate_coverage, settings))
            pair_count = np.count_nonzero(mask) * window_rows
            self._check_runtime(pair_count, _PER_QUERY_PRODUCT_SECONDS)
        is_truncated = self._fit_per_query(
            queries, settings, result, mask, DEFAULT_CUTOFF
        )
        for s in np.flatnonzero(is_truncated.any(axis=1)).tolist():
            self._fit_per_query(
                queries,
                [settings[s]],
                result.select_setting(s),
                mask=is_truncated[s],
                cutoff=MAX_CUTOFF,
            )

    def _check_runtime(self, pair_count: float, product_seconds: float) -> None:
        """Raise InputError if ``pair_count`` row-query pairs exceed the time limit."""
        product_count = pair_count * (self._product_count + _WEIGHT_COST_IN_PRODUCTS)
        check_estimated_runtime(product_count * product_seconds / get_core_count())

    def _estimate_coverage(self, setting: float) -> float:
        """Estimate the fraction of the rows that have nonzero weight in a window."""
        if self.by_span:
            return 1.0 if self.kernel == GAUSSIAN else min(setting, 1.0)
        windows = self._define_windows([setting])
        _, radius = windows.compute_widths(np.zeros(1), tolerances=np.zeros(1))
        distances = self._sampled_distances
        return distances.searchsorted(radius.item()) / len(distances)

    def _estimate_scanned_rows(self, setting: float) -> int:
        """Overestimate the rows scanned per query; each input makes pruning weaker."""
        n, p = self.Z.shape
        if self.is_small:
            return n
        window_rows = n * self._estimate_coverage(setting) + _MAX_LEAF_ROWS
        return int(min(window_rows * 2.0 ** min(p, 60), n))

    @cached_property
    def _sampled_distances(self) -> Floats:
        """The sorted pairwise distances within a subsample of the rows."""
        sample = self.Z[:: 1 + len(self.Z) // 64]
        i, j = np.triu_indices(len(sample), 1)
        return np.sort(np.linalg.norm(sample[i] - sample[j], axis=1))

    @cached_property
    def _tree(self) -> Tree:
        n = len(self.Z)
        return build_tree(self.Z, n if n <= _MAX_UNSPLIT_ROWS else _MAX_LEAF_ROWS)

    @cached_property
    def _tree_data(self) -> tuple[per_query.TreeOrderedData, Indices]:
        """The data for `per_query`, and the position of each row in the tree."""
        order = self._tree.order
        data = per_query.TreeOrderedData(
            tree=self._tree,
            Y=self.Y[order].T.copy(),
            noise=np.ones((1, len(order))),
            kernel=self.kernel,
            term_count=self.term_count,
        )
        return data, invert_permutation(order)

    @cached_property
    def _response_centre(self) -> Floats:
        """Approximate medians of Y, shaped (responses, 1).

        Moments are taken about them, so that an offset in Y loses no precision.
        """
        sample = np.sort(self.Y[:: 1 + len(self.Y) // 64], axis=0)
        return sample[len(sample) // 2, :, None]

    @cached_property
    def _sorted_data(self) -> tuple[Floats, Floats, Indices]:
        """The sorted input and centred Y for `sliding`, and each row's position."""
        order = np.argsort(self.Z[:, 0])
        Y = self.Y[order].T - self._response_centre
        return self.Z[order, 0], Y, invert_permutation(order)

    @cached_property
    def _products(self) -> moments.RowProducts:
        Y = self.Y.T - self._response_centre
        return moments.compute_row_products(self.Z, Y, self.degree)

    def _define_windows(
        self, settings: Sequence[float], leave_out: bool = False
    ) -> Windows:
        return Windows.from_settings(
            self.kernel,
            settings,
            row_count=len(self.Z),
            by_span=self.by_span,
            leave_out=leave_out,
        )

    def _compute_anchor_distances(self, Z: Floats, ranks: Indices) -> Floats:
        """Return the distance from each query in Z to its anchor of each rank."""
        if not ranks.any():
            return np.zeros((len(ranks), len(Z)))
        return np.sqrt(
            sorting_network.find_ranked_squared_distances(self.Z, Z, ranks)
            if self.is_small
            else range_search.find_ranked_squared_distances(self._tree, Z, ranks)
        )

    def _fit_by_sliding(
        self, queries: Queries, windows: Windows, result: LocalFitResult
    ) -> None:
        x, Y, positions = self._sorted_data
        order = np.argsort(queries.Z[:, 0])
        excluded = queries.get_excluded_positions(positions)

        def process_block(block: slice) -> None:
            indices = order[block]
            fits, leverages = sliding.fit_sorted_queries(
                x,
                Y,
                q=queries.Z[indices, 0],
                tolerances=self.transform.compute_tie_tolerance(queries.X[indices]),
                excluded=excluded[indices],
                windows=windows,
                degree=self.degree,
            )
            result.fits[..., indices] = fits + self._response_centre
            result.leverages[:, indices] = leverages
            # No kernel weight exceeds 1, so the leverage bounds the squared norm.
            result.squared_norms[:, indices] = leverages

        map_blocks(process_block, len(order), block_size=max(2560, len(order) // 8 + 1))

    def _fit_from_moments(
        self, queries: Queries, windows: Windows, result: LocalFitResult
    ) -> None:
        products = self._products
        excluded = queries.get_excluded_positions(np.arange(len(self.Z)))
        order = None if self.is_small else order_by_leaf(self._tree, queries.Z)

        def process_block(block: slice) -> None:
            indices = block if order is None else order[block]
            Z = queries.Z[indices]
            anchor_distances = (
                self._compute_anchor_distances(Z, windows.ranks)
                if self.by_span
                else np.zeros(1)
            )
            tolerances = self.transform.compute_tie_tolerance(queries.X[indices])
            widths = windows.compute_widths(anchor_distances, tolerances)
            fits, leverages, squared_norms = moments.fit_queries(
                products, Z, excluded[indices], windows, *widths
            )
            result.fits[..., indices] = fits + self._response_centre
            result.leverages[:, indices] = leverages
            result.squared_norms[:, indices] = squared_norms

        block_size = min(
            _MAX_BLOCK_SUMS // (len(windows.ranks) * products.values.shape[1]),
            _MAX_BLOCK_PRODUCTS // products.values.size,
        )
        block_size = round_up_to_lanes(max(block_size, 64))
        map_blocks(process_block, len(queries.Z), block_size)

    def _fit_per_query(
        self,
        queries: Queries,
        settings: list[float],
        result: LocalFitResult,
        mask: Mask,
        cutoff: float,
    ) -> Mask:
        """Fill ``result`` for the queries in ``mask``, with a Gaussian ``cutoff``.

        Return which fits the truncation may have affected, shaped (settings, queries).
        """
        data, positions = self._tree_data
        windows = self._define_windows(settings, queries.leave_out)
        if queries.noise is not None:
            data = data._replace(noise=queries.noise[None, self._tree.order])
        order = np.flatnonzero(mask)
        order = order[order_by_leaf(self._tree, queries.Z[order])]
        is_truncated = np.zeros(result.leverages.shape, bool)
        with_matrix = len(result.weight_matrix) > 0

        def process_block(block: slice) -> None:
            indices = order[block]
            X = queries.X[indices]
            Z = queries.Z[indices]
            widths = windows.compute_widths(
                self._compute_anchor_distances(Z, windows.ranks),
                self.transform.compute_tie_tolerance(X),
                cutoff,
            )
            block_result, is_truncated[:, indices] = per_query.fit_queries(
                data,
                Z,
                *widths,
                rounding_errors=self.transform.compute_rounding_errors(X),
                self_positions=(
                    np.full(len(Z), -1)
                    if queries.rows is None
                    else positions[queries.rows[indices]]
                ),
                leave_out=queries.leave_out,
                with_matrix=with_matrix,
            )
            # The last axis indexes the queries, except in the weight matrix.
            for target, values in zip(result[:-1], block_result):
                target[..., indices] = values
            if with_matrix:
                result.weight_matrix[indices] = block_result.weight_matrix[:, positions]

        query_cost = (
            self._estimate_scanned_rows(settings[0]) * len(settings) * self.term_count
        )
        block_size = min(len(order) // 16 + 1, _MAX_BLOCK_OPERATIONS // query_cost + 4)
        map_blocks(
            process_block,
            len(order),
            block_size=max(block_size, 2**18 // query_cost + 1),
        )
        return is_truncated
