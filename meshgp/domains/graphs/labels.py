"""Node labels, which are any hashable values."""

from collections.abc import Hashable, Iterable
from itertools import chain, repeat
from typing import Any

import numpy as np

from meshgp.domains.inputs import is_missing, reject_mask
from meshgp.support.checks import check_rows, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.types import Indices


def _as_list(values: Any) -> list[Any]:
    """Return Python values, with the rows of a 2-D array as tuples and masked entries as None."""
    if not hasattr(values, "dtype"):
        return list(values)
    array = np.atleast_1d(values)
    return array.tolist() if array.ndim == 1 else list(map(tuple, array.tolist()))


def check_present(labels: list[Any], name: str) -> None:
    if not set(map(type, labels)) <= {int, str, tuple}:
        check_rows(
            np.array(list(map(is_missing, labels))),
            "is missing (NaN, None or masked) in {rows}",
            argument=name,
            remedy="drop or correct them",
        )


class LabelIndex:
    """Distinct `values` in node order, and the map from a label to its node."""

    def __init__(self, labels: Any) -> None:
        labels = _as_list(labels)
        self.values = make_read_only(np.fromiter(labels, object, len(labels)))
        try:
            self._nodes = {label: node for node, label in enumerate(labels)}
        except TypeError as error:
            raise InputError(
                f"must be hashable, such as numbers, text or tuples: {error}", argument="labels"
            ) from None
        if len(self._nodes) < len(labels):
            is_repeated = self.find_nodes(labels, "labels") != np.arange(len(labels))
            check_rows(is_repeated, "must be distinct, but those in {rows} recur later", argument="labels")

    def find_nodes(self, labels: Any, name: str) -> Indices:
        """Return the nodes with these labels, or with this one label."""
        labels = [labels] if self._is_single(labels) else _as_list(labels)
        if labels and isinstance(labels[0], bool | np.bool_):
            reject_mask(np.array(labels[0]), name, len(self.values))
        try:
            nodes = np.fromiter(map(self._nodes.get, labels, repeat(-1)), np.int64, len(labels))
        except TypeError:
            check_present(labels, name)
            raise InputError(
                "must be a flat list of node labels", argument=name, remedy="for coordinates use locate"
            ) from None
        if nodes.min(initial=0) < 0:
            check_rows(
                nodes < 0,
                f"is not the label of a node in {{rows}}; the first is {labels[nodes.argmin()]!r}, "
                f"and the graph's labels begin {self.values[:3].tolist()}",
                argument=name,
            )
        return nodes

    def _is_single(self, labels: Any) -> bool:
        if isinstance(labels, tuple | frozenset):
            return all(isinstance(part, Hashable) for part in labels) and labels in self._nodes
        return isinstance(labels, str | bytes) or not isinstance(labels, Iterable)


def index_edges(sources: Any, targets: Any, labels: Any, node_count: int | None) -> tuple[Any, Indices]:
    """Return the labels of all nodes, and the edges (E, 2) between their indices."""
    index = LabelIndex(
        _infer_labels(_as_list(sources), _as_list(targets), node_count) if labels is None else labels
    )
    check_present(index.values.tolist(), "labels")
    first = index.find_nodes(sources, "sources")
    second = index.find_nodes(targets, "targets")
    if len(first) != len(second):
        raise InputError(f"sources has {len(first):,} rows, but targets has {len(second):,}")
    return index.values, np.column_stack([first, second])


def _infer_labels(sources: list[Any], targets: list[Any], node_count: int | None) -> list[Any]:
    """Return whole numbers sorted, or range(node_count) if they index that many; others as they appear."""
    check_present(sources, "sources")
    check_present(targets, "targets")
    labels = list(dict.fromkeys(chain.from_iterable(zip(sources, targets, strict=False))))
    if not all(
        isinstance(label, int | float | np.integer | np.floating) and label % 1 == 0 for label in labels
    ):
        return labels
    if node_count is not None and all(0 <= label < node_count for label in labels):
        return list(range(node_count))
    return sorted(map(int, labels))
