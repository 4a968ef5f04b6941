"""Range queries and ranked distances in a k-d tree, for large training sets."""

import math

import numpy as np

from .. import Floats, Indices
from ..jit import compile_function, inline_in_llvm, inline_in_numba
from ..neighbours.kd_tree import (
    CHILD,
    START,
    STOP,
    Tree,
    compute_box_distance,
    compute_point_distances,
)
from ..simd import LANE_COUNT

_RELATIVE_MARGIN = 1e-9  # covers the rounding error of a bound on a distance


def allocate_scratch(tree: Tree) -> tuple[Indices, Floats, Indices]:
    """Return the stack and the two output arrays of `find_points_in_range`.

    They can hold every point, but only the memory that a window needs is accessed.
    """
    capacity = len(tree.order) + 2 * LANE_COUNT
    stack = np.empty(tree.depth + 2, np.int64)
    return stack, np.empty(capacity), np.zeros(capacity, np.int64)


def find_ranked_squared_distances(tree: Tree, Q: Floats, ranks: Indices) -> Floats:
    """Return the squared distance from each query to its rank-th nearest point.

    ``ranks`` start at 1 and must be descending. The result is shaped (ranks, queries).
    This is fastest if consecutive queries are close together.
    """
    displacements = np.append(np.inf, np.linalg.norm(Q[1:] - Q[:-1], axis=1))
    out = np.zeros((len(ranks), len(Q) + 1))
    _rank_distances(
        tree.columns,
        tree.nodes,
        tree.boxes,
        Q,
        displacements * (1 + _RELATIVE_MARGIN),
        ranks,
        *allocate_scratch(tree),
        selection_scratch=np.empty(len(tree.order) + 1),
        out=out,
    )
    return out[:, 1:]


@inline_in_llvm
def find_points_in_range(
    columns: Floats,
    nodes: Indices,
    boxes: Floats,
    query: Floats,
    squared_radius: float,
    stack: Indices,
    squared_distances: Floats,
    positions: Indices,
) -> int:
    """List the points within ``squared_radius`` of ``query``, and return their count.

    The list is written to ``squared_distances`` and ``positions``, in the tree's order.
    """
    stack[0] = 0
    stack_size = 1
    count = 0
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        if compute_box_distance(boxes, node, query, manhattan=False) > squared_radius:
            continue
        start = nodes[node, START]
        point_count = nodes[node, STOP] - start
        child = nodes[node, CHILD]
        if child and point_count > 32 * len(query):
            stack[stack_size] = child + 1
            stack[stack_size + 1] = child
            stack_size += 2
            continue
        scanned = squared_distances[count:]
        compute_point_distances(
            columns, start, point_count, query, manhattan=False, out=scanned
        )
        for t in range(point_count):
            squared_distance = scanned[t]
            squared_distances[np.uint64(count)] = squared_distance
            positions[np.uint64(count)] = start + t
            count += squared_distance <= squared_radius
    return count


@inline_in_numba
def _select_by_rank(
    values: Floats, rank: int, low: float, high: float, scratch: Floats
) -> float:
    """Return the rank-th smallest of ``values``, which must lie in [low, high].

    This is quickselect, with no data-dependent branches in its inner loops.
    """
    count = 0
    remaining_rank = rank
    for t in range(len(values)):
        value = values[t]
        scratch[np.uint64(count)] = value
        count += (value >= low) & (value <= high)
        remaining_rank -= value < low
    while True:
        # Take the median of three interior values. Along a line of points the distances
        # fall and then rise, so the first and last values would be poor pivots.
        a = scratch[count // 7]
        b = scratch[3 * count // 8]
        c = scratch[3 * count // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        less_count = equal_count = 0
        for t in range(count):
            less_count += scratch[t] < pivot
            equal_count += scratch[t] == pivot
        if less_count < remaining_rank <= less_count + equal_count or not equal_count:
            return pivot
        sign = 1.0  # keep the values below the pivot, or with -1 those above it
        if remaining_rank > less_count:
            sign = -1.0
            remaining_rank -= less_count + equal_count
        kept_count = 0
        for t in range(count):
            value = scratch[t]
            scratch[np.uint64(kept_count)] = value
            kept_count += sign * value < sign * pivot
        count = kept_count


@compile_function()
def _rank_distances(
    columns: Floats,
    nodes: Indices,
    boxes: Floats,
    Q: Floats,
    displacements: Floats,
    ranks: Indices,
    stack: Indices,
    squared_distances: Floats,
    positions: Indices,
    selection_scratch: Floats,
    out: Floats,
) -> None:
    """Write query i's squared distance of rank ``ranks[s]`` to ``out[s, i + 1]``.

    By the triangle inequality, a ranked distance differs from the previous query's by
    at most ``displacements[i]``, which bounds both the search and the selection.
    """
    for i in range(len(Q)):
        previous_radius = math.sqrt(out[0, i])
        max_change = displacements[i] + _RELATIVE_MARGIN * previous_radius
        radius = previous_radius + max_change
        limit = radius * radius
        point_count = find_points_in_range(
            columns, nodes, boxes, Q[i], limit, stack, squared_distances, positions
        )
        for s in range(len(ranks)):
            if s and ranks[s] == ranks[s - 1]:
                out[s, i + 1] = out[s - 1, i + 1]
                continue
            previous_distance = math.sqrt(out[s, i])
            low = max(previous_distance - max_change, 0.0)
            high = previous_distance + max_change
            out[s, i + 1] = _select_by_rank(
                squared_distances[:point_count],
                ranks[s],
                low * low,
                high * high,
                selection_scratch,
            )
