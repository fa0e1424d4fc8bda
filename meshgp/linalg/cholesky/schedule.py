"""Running the multifrontal kernels on threads."""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from meshgp.linalg.cholesky.multifrontal import factorise_nodes, invert_nodes
from meshgp.linalg.cholesky.tree import SupernodalTree
from meshgp.linalg.jit import compiled
from meshgp.linalg.threads import get_cpu_count, limit_blas_threads, map_parallel
from meshgp.support.types import Floats, Indices

_MIN_TASK_FLOPS = 2e8
_MIN_THREADED_BLAS_WIDTH = 700

type Task = tuple[int, int]  # a range of supernodes


class Schedule:
    """Levels of independent tasks: whole subtrees first, and then the single supernodes above them."""

    def __init__(self, tree: SupernodalTree, signs: Floats) -> None:
        self._tree = tree
        self._signs = signs
        self._widths = np.diff(tree.column_starts)
        heights = np.diff(tree.row_starts)
        costs = heights**2.0 * (self._widths + 100)  # moving an entry of a front costs about 100 flops
        self._levels = _partition_tree(tree, costs, max(costs.sum() / (3 * get_cpu_count()), _MIN_TASK_FLOPS))
        update_sizes = (heights - self._widths) ** 2
        self._update_starts, stack_numbers = np.zeros((2, len(heights)), np.int64)
        self._workspace_size = 0
        for start, stop in chain(*self._levels):
            self._workspace_size = _allocate_updates(
                tree, start, stop, update_sizes, stack_numbers, self._update_starts, self._workspace_size
            )

    def factorise(self, values: Floats) -> float:
        """Overwrite a matrix's entries with its factor. Return log |det|, or NaN if a pivot fails."""
        updates = np.empty(self._workspace_size)
        logdet = 0.0
        for level in self._levels:
            logdet += sum(self._run_level(level, factorise_nodes, values, updates))
            if math.isnan(logdet):
                break
        return logdet

    def invert(self, values: Floats) -> Floats:
        """Return the selected inverse, laid out as the factor's `values`."""
        updates = np.empty(self._workspace_size)
        inverse = np.empty_like(values)
        for level in reversed(self._levels):
            self._run_level(level, invert_nodes, values, inverse, updates)
        return inverse

    def _run_level(self, level: list[Task], kernel: Callable[..., Any], *arrays: Floats) -> list[Any]:
        """Run the tasks on worker threads, or with threaded BLAS if they are a few wide fronts."""

        def run_task(task: Task) -> Any:
            return kernel(self._tree, *task, *arrays, self._update_starts, self._signs)

        is_wide = (
            stop - start == 1 and self._widths[start] >= _MIN_THREADED_BLAS_WIDTH for start, stop in level
        )
        if all(is_wide) and 2 * len(level) <= get_cpu_count():
            return [run_task(task) for task in level]
        with limit_blas_threads():
            return map_parallel(run_task, level)


def _partition_tree(tree: SupernodalTree, costs: Floats, max_cost: float) -> list[list[Task]]:
    """Return levels of tasks that cost at most `max_cost` or are single nodes, costliest first in a level."""
    cumulative_costs = np.cumulative_sum(costs, include_initial=True)
    subtree_costs = cumulative_costs[1:] - cumulative_costs[tree.first_descendants]
    is_split = np.append(subtree_costs > max_cost, True)  # the last entry is for a root's parent, -1
    subtrees: list[Task] = []
    for root in np.flatnonzero(~is_split[:-1] & is_split[tree.parents]).tolist():
        start = int(tree.first_descendants[root])
        is_adjacent = subtrees and subtrees[-1][1] == start
        if is_adjacent and cumulative_costs[root + 1] - cumulative_costs[subtrees[-1][0]] <= max_cost:
            start = subtrees.pop()[0]
        subtrees.append((start, root + 1))
    tasks_by_depth = defaultdict(list)
    depths = {-1: 0}
    for node in np.flatnonzero(is_split[:-1])[::-1].tolist():
        depths[node] = depths[tree.parents[node]] + 1
        tasks_by_depth[depths[node]].append((node, node + 1))
    levels = [subtrees, *(tasks_by_depth[depth] for depth in sorted(tasks_by_depth, reverse=True))]
    return [
        sorted(level, key=lambda task: cumulative_costs[task[0]] - cumulative_costs[task[1]])
        for level in levels
    ]


@compiled
def _allocate_updates(
    tree: SupernodalTree,
    start: int,
    stop: int,
    update_sizes: Indices,
    stack_numbers: Indices,
    update_starts: Indices,
    offset: int,
) -> int:
    """Fill in `update_starts` for one task, from `offset` in the workspace, and return the next free offset.

    Parents and children use two stacks that grow from opposite ends, so no update matrix is ever moved.
    """
    for node in range(stop - 1, start - 1, -1):
        stack_numbers[node] = 1 - stack_numbers[tree.parents[node]] if 0 <= tree.parents[node] < stop else 0
    total_size = upper_size = peak_size = 0
    for node in range(start, stop):
        upper_size += update_sizes[node] * stack_numbers[node]
        update_starts[node] = -upper_size if stack_numbers[node] else total_size - upper_size
        total_size += update_sizes[node]
        peak_size = max(peak_size, total_size)
        child = node - 1
        while child >= max(start, tree.first_descendants[node]):
            total_size -= update_sizes[child]
            upper_size -= update_sizes[child] * stack_numbers[child]
            child = tree.first_descendants[child] - 1
    for node in range(start, stop):
        update_starts[node] += offset + peak_size * stack_numbers[node]
    return offset + peak_size
