"""A k-d tree that stores its points by coordinate, so that leaf scans vectorise.

In this module, a distance is the squared Euclidean distance, or the Manhattan distance
if ``manhattan`` is true. A position is the index of a point in the tree's order.
"""

from typing import NamedTuple

import numpy as np

from .. import Floats, Indices
from ..jit import compile_function, inline_in_llvm, inline_in_numba
from ..simd import LANE_COUNT, absolute, broadcast, load, store
from ..threads import map_blocks

# The columns of Tree.nodes. A node holds the positions from START to STOP, and is split
# along AXIS into the nodes CHILD and CHILD + 1. CHILD is 0 for a leaf.
START, STOP, CHILD, AXIS, DEPTH = range(5)
_SCAN_POINTS = 128  # the number of points whose distances are computed at once


class Tree(NamedTuple):
    """A k-d tree of n points in p dimensions. Node 0 is the root."""

    columns: Floats  # (p, n + LANE_COUNT): coordinates, padded for vector loads
    order: Indices  # (n,): the original row index of each position
    nodes: Indices  # (nodes, 5)
    boxes: Floats  # (nodes, 2, p): lower and upper corners of tight bounding boxes
    depth: int


def build_tree(X: Floats, leaf_size: int) -> Tree:
    """Build a tree of the rows of X by bisecting the longest side of each box.

    A leaf holds at most ``leaf_size`` points, unless they are all equal.
    """
    n, p = X.shape
    capacity = 16 + 5 * n // leaf_size
    while True:
        columns = np.zeros((p, n + LANE_COUNT))
        columns[:, :n] = X.T
        order = np.arange(n)
        nodes = np.zeros((capacity, 5), np.int64)
        nodes[0, STOP] = n
        boxes = np.empty((capacity, 2, p))
        if n <= leaf_size:
            boxes[0] = X.min(axis=0), X.max(axis=0)
            return Tree(columns, order, nodes[:1], boxes[:1], depth=0)
        node_count, depth = _split_nodes(
            columns,
            order,
            nodes,
            boxes,
            leaf_size,
            stack=np.zeros(capacity, np.int64),
            destinations=np.empty(n, np.uint64),
            float_scratch=np.empty(n),
            index_scratch=np.empty_like(order),
        )
        if node_count:
            return Tree(columns, order, nodes[:node_count], boxes[:node_count], depth)
        capacity *= 4


@inline_in_numba
def _compute_bounding_box(
    columns: Floats, start: int, point_count: int, box: Floats
) -> tuple[int, float]:
    """Fill ``box`` for the points from ``start``; return its longest axis and side."""
    axis = 0
    max_length = 0.0
    for j in range(len(columns)):
        x = columns[j, start:]
        low = high = x[0]
        for i in range(point_count):
            low = x[i] if x[i] < low else low
            high = x[i] if x[i] > high else high
        box[0, j] = low
        box[1, j] = high
        if high - low > max_length:
            axis = j
            max_length = high - low
    return axis, max_length


@inline_in_numba
def _apply_permutation(
    values: np.ndarray, destinations: Indices, point_count: int, scratch: np.ndarray
) -> None:
    """Move ``values[i]`` to ``values[destinations[i]]`` for i < ``point_count``."""
    for i in range(point_count):
        scratch[destinations[i]] = values[i]
    for i in range(point_count):
        values[i] = scratch[i]


@compile_function()
def _split_nodes(
    columns: Floats,
    order: Indices,
    nodes: Indices,
    boxes: Floats,
    leaf_size: int,
    stack: Indices,
    destinations: Indices,
    float_scratch: Floats,
    index_scratch: Indices,
) -> tuple[int, int]:
    """Split the root recursively, filling the arrays of a `Tree` in place.

    ``stack`` must start with the root. Return the node count and the depth, or zeros if
    ``nodes`` is too short.
    """
    node_count = stack_size = 1
    depth = 0
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        start = nodes[node, START]
        point_count = nodes[node, STOP] - start
        axis, side_length = _compute_bounding_box(
            columns, start, point_count, boxes[node]
        )
        if point_count <= leaf_size or side_length == 0.0:
            continue
        if node_count + 2 > len(nodes):
            return 0, 0
        x = columns[axis, start:]
        threshold = boxes[node, 0, axis] + side_length / 2
        if threshold >= boxes[node, 1, axis]:  # the bounds are adjacent doubles
            threshold = boxes[node, 0, axis]
        left = 0
        right = point_count - 1
        for i in range(point_count):
            is_left = x[i] <= threshold
            destinations[i] = left if is_left else right
            left += is_left
            right -= 1 - is_left
        for j in range(len(columns)):
            _apply_permutation(
                columns[j, start:], destinations, point_count, float_scratch
            )
        _apply_permutation(order[start:], destinations, point_count, index_scratch)
        child = node_count
        nodes[node, CHILD] = child
        nodes[node, AXIS] = axis
        nodes[child, START] = start
        nodes[child, STOP] = nodes[child + 1, START] = start + left
        nodes[child + 1, STOP] = start + point_count
        nodes[child, DEPTH] = nodes[child + 1, DEPTH] = nodes[node, DEPTH] + 1
        depth = max(depth, nodes[child, DEPTH])
        stack[stack_size] = child + 1
        stack[stack_size + 1] = child
        stack_size += 2
        node_count += 2
    return node_count, depth


@compile_function()
def _locate_leaves(nodes: Indices, boxes: Floats, Q: Floats, out: Indices) -> None:
    """Write to ``out`` the first position of the leaf that each query descends to."""
    for i in range(len(Q)):
        node = 0
        while nodes[node, CHILD]:
            child = nodes[node, CHILD]
            axis = nodes[node, AXIS]
            node = child + (Q[i, axis] > boxes[child, 1, axis])
        out[i] = nodes[node, START]


def order_by_leaf(tree: Tree, Q: Floats) -> Indices:
    """Return the order that sorts the queries by leaf, which keeps leaves in cache."""
    if not tree.depth:
        return np.arange(len(Q))
    leaf_starts = np.empty(len(Q), np.int64)
    map_blocks(
        lambda rows: _locate_leaves(tree.nodes, tree.boxes, Q[rows], leaf_starts[rows]),
        length=len(Q),
        block_size=8192,
    )
    return np.argsort(leaf_starts)


@inline_in_llvm
def compute_box_distance(
    boxes: Floats, node: int, query: Floats, manhattan: bool
) -> float:
    """Return the distance from ``query`` to the bounding box of ``node``."""
    total = 0.0
    for j in range(len(query)):
        gap = max(max(boxes[node, 0, j] - query[j], query[j] - boxes[node, 1, j]), 0.0)
        total += gap if manhattan else gap * gap
    return total


@inline_in_numba
def compute_point_distances(
    columns: Floats,
    start: int,
    point_count: int,
    query: Floats,
    manhattan: bool,
    out: Floats,
) -> None:
    """Write the distances from ``query`` to ``point_count`` points from ``start``.

    ``out`` is overwritten up to the next multiple of LANE_COUNT.
    """
    for t in range(0, point_count, LANE_COUNT):
        total = broadcast(0.0)
        for j in range(len(query)):
            difference = load(columns, (j, start + t)) - query[j]
            term = absolute(difference) if manhattan else difference * difference
            total = total + term
        store(out, t, total)


@inline_in_numba
def insert_neighbour(
    distances: Floats, indices: Indices, last: int, distance: float, index: int
) -> None:
    """Insert a point into a sorted neighbour list, discarding the entry at ``last``."""
    # numba omits its check for negative indices if they are unsigned.
    slot = np.uint64(last)
    one = np.uint64(1)
    while slot and distances[slot - one] > distance:
        distances[slot] = distances[slot - one]
        indices[slot] = indices[slot - one]
        slot -= one
    distances[slot] = distance
    indices[slot] = index


def query_tree(
    tree: Tree, Q: Floats, distances: Floats, indices: Indices, *, manhattan: bool
) -> None:
    """Fill ``distances`` and ``indices``, shaped (queries, k), with sorted neighbours.

    ``distances`` must be initialised to infinity.
    """
    _search_nodes(
        tree.columns,
        tree.order,
        tree.nodes,
        tree.boxes,
        Q,
        manhattan,
        distances,
        indices,
        float_scratch=np.empty(_SCAN_POINTS + tree.depth + 2),
        index_scratch=np.empty(_SCAN_POINTS + tree.depth + 3, np.int64),
    )


@inline_in_llvm  # with inline_in_numba, the inner loop spills registers
def _insert_closer_points(
    point_distances: Floats,
    points: Indices,
    candidates: Indices,
    insert_count: int,
    distances: Floats,
    indices: Indices,
) -> int:
    """Insert the ``points`` that are closer than the last entry of a neighbour list.

    ``candidates`` is scratch space. Return ``insert_count`` plus the number inserted.
    """
    last = len(distances) - 1
    max_distance = distances[last]
    candidate_count = 0
    for t in range(len(points)):
        candidates[candidate_count] = t
        candidate_count += point_distances[t] < max_distance
    for c in range(candidate_count):
        t = candidates[c]
        distance = point_distances[t]
        if distance < distances[last]:
            slot = min(insert_count, last)
            insert_neighbour(distances, indices, slot, distance, points[t])
            insert_count += 1
    return insert_count


@compile_function()
def _search_nodes(
    columns: Floats,
    order: Indices,
    nodes: Indices,
    boxes: Floats,
    Q: Floats,
    manhattan: bool,
    distances: Floats,
    indices: Indices,
    float_scratch: Floats,
    index_scratch: Indices,
) -> None:
    """Run the depth-first branch-and-bound search of `query_tree` for each query."""
    point_distances = float_scratch[:_SCAN_POINTS]
    lower_bounds = float_scratch[_SCAN_POINTS:]  # on the distance to each stacked node
    candidates = index_scratch[: _SCAN_POINTS + 1]
    stack = index_scratch[_SCAN_POINTS + 1 :]
    last = distances.shape[1] - 1
    for i in range(len(Q)):
        query = Q[i]
        max_distance = np.inf
        insert_count = 0
        stack[0] = 0
        lower_bounds[0] = 0.0
        stack_size = 1
        while stack_size:
            stack_size -= 1
            node = stack[stack_size]
            if (
                lower_bounds[stack_size] >= max_distance
                or compute_box_distance(boxes, node, query, manhattan) >= max_distance
            ):
                continue
            # Descend into the nearer child. Push the farther child, with its gap along
            # the split axis as a lower bound.
            while nodes[node, CHILD]:
                child = nodes[node, CHILD]
                axis = nodes[node, AXIS]
                left_gap = query[axis] - boxes[child, 1, axis]
                right_gap = boxes[child + 1, 0, axis] - query[axis]
                gap = max(left_gap, right_gap)
                stack[stack_size] = child + (left_gap <= right_gap)
                lower_bounds[stack_size] = gap if manhattan else gap * gap
                stack_size += 1
                node = child + (left_gap > right_gap)
            if (
                insert_count > last
                and compute_box_distance(boxes, node, query, manhattan) >= max_distance
            ):
                continue
            for start in range(nodes[node, START], nodes[node, STOP], _SCAN_POINTS):
                point_count = min(_SCAN_POINTS, nodes[node, STOP] - start)
                compute_point_distances(
                    columns, start, point_count, query, manhattan, point_distances
                )
                insert_count = _insert_closer_points(
                    point_distances,
                    order[start : start + point_count],
                    candidates,
                    insert_count,
                    distances[i],
                    indices[i],
                )
            max_distance = distances[i, last]
