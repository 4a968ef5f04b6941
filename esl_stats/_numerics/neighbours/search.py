"""Exact nearest-neighbour search, with the algorithm chosen by the problem's size.

Each algorithm is the fastest on some realistic workload, as measured by
``python -m benchmarks fast-paths``:

- "tree": `kd_tree`, for few dimensions;
- "product": the matrix product in `screening`, for many dimensions;
- "sort": a partial sort of all distances, for tiny problems or k comparable to n;
- "heap": SciPy's k-d tree, which keeps neighbours in a heap, for other large k.
"""

from functools import cached_property

import numpy as np

from .. import Floats, Indices
from .kd_tree import Tree, build_tree, order_by_leaf, query_tree
from .screening import ScreenedSearch

# Insertion into a sorted list is faster than a heap or a sort up to about this length.
_MAX_INSERTION_NEIGHBOURS = 256
_MAX_BLOCK_DISTANCES = 2**21
# Computing this many distances takes less time than building a tree.
_MAX_BRUTE_FORCE_PAIRS = 2**11
# A tree with up to this many coordinates stays in cache for any order of the queries.
_MAX_CACHED_COORDINATES = 2**15


class NeighbourSearch:
    """Finds the nearest of a fixed set of points, by distances in double precision."""

    def __init__(self, points: Floats, *, manhattan: bool = False) -> None:
        self.points = points
        self.manhattan = manhattan
        n, p = points.shape
        # A tree prunes well only if n is far larger than 2^p.
        self._uses_tree = manhattan or p <= 4 or n >= 2.0 ** min(p + 5, 60)
        self._scipy_tree = None

    @cached_property
    def _tree(self) -> Tree:
        leaf_size = 32 if self.points.shape[1] <= 4 else 128
        return build_tree(self.points, leaf_size)

    @cached_property
    def _screened_search(self) -> ScreenedSearch:
        return ScreenedSearch(self.points)

    def choose_algorithm(self, k: int, query_count: int) -> str:
        """Return the name of the fastest algorithm for k neighbours of each query."""
        n, p = self.points.shape
        if n * query_count <= _MAX_BRUTE_FORCE_PAIRS:
            return "sort"
        if k <= _MAX_INSERTION_NEIGHBOURS:
            return "tree" if self._uses_tree else "product"
        return "sort" if n < k * 2.0 ** min(4 + p / 2, 60) else "heap"

    def prepare_queries(self, Q: Floats, k: int) -> tuple[Indices, int]:
        """Return an efficient order and block size for the queries Q.

        Also build the search structure, so that threads do not build it concurrently.
        """
        n, p = self.points.shape
        algorithm = self.choose_algorithm(k, len(Q))
        order: Indices = np.arange(len(Q))
        if algorithm == "product":
            _ = self._screened_search  # builds the cached property
            return order, min(max(_MAX_BLOCK_DISTANCES // n, 64), 256)
        if algorithm == "sort":
            return order, min(max(_MAX_BLOCK_DISTANCES // n, 1), 256)
        if (
            self._uses_tree
            and self._tree.columns.size > _MAX_CACHED_COORDINATES
            and len(Q) >= 256
        ):
            order = order_by_leaf(self._tree, Q)
        return order, max(2**15 // (k + p), 32)

    def find_nearest(self, Q: Floats, k: int) -> tuple[Floats, Indices]:
        """Return the distances and indices of the k nearest points to each query.

        Both are shaped (queries, k), in ascending order of distance.
        """
        algorithm = self.choose_algorithm(k, len(Q))
        if algorithm == "sort":
            return self._search_by_sorting(Q, k)
        if algorithm == "heap":
            return self._search_by_heap(Q, k)
        distances = np.full((len(Q), k), np.inf)
        indices = np.zeros(distances.shape, np.int64)
        if algorithm == "product":
            self._screened_search.fill_neighbours(Q, distances, indices)
        else:
            query_tree(self._tree, Q, distances, indices, manhattan=self.manhattan)
        if not self.manhattan:
            np.sqrt(distances, out=distances)
        return distances, indices

    def _search_by_heap(self, Q: Floats, k: int) -> tuple[Floats, Indices]:
        from scipy.spatial import KDTree

        tree = self._scipy_tree or KDTree(self.points, balanced_tree=False)
        self._scipy_tree = tree
        return tree.query(Q, k, p=1 if self.manhattan else 2)

    def _search_by_sorting(self, Q: Floats, k: int) -> tuple[Floats, Indices]:
        from scipy.spatial.distance import cdist

        metric = "cityblock" if self.manhattan else "euclidean"
        distances = cdist(Q, self.points, metric)
        indices = np.argpartition(distances, k - 1, axis=1)[:, :k]
        rows = np.arange(len(Q))[:, None]
        indices = indices[rows, np.argsort(distances[rows, indices], axis=1)]
        return distances[rows, indices], indices
