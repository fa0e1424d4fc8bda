"""Matching a column of vertex indices or node labels to a domain."""

from typing import Any

import numpy as np

from meshgp.domains import Domain
from meshgp.io.tables.table import Table
from meshgp.io.tables.text import normalise_label


class LabelReader:
    """Integer labels match any spelling of the number, such as 7.0. Other labels match their text."""

    def __init__(self, domain: Domain) -> None:
        self.labels = domain.labels
        self.labels_by_text: dict[str, list[Any]] = {}
        self.problem = f"is not a node of the graph, whose labels begin {self.labels[:3].tolist()}"
        if self.labels.dtype != object:
            self.problem = f"is not a vertex: they are numbered from 0 to {domain.size - 1}"
        elif not all(isinstance(label, int) and abs(label) < 2**53 for label in self.labels):
            for label in self.labels:
                self.labels_by_text.setdefault(normalise_label(str(label)), []).append(label)

    def read_labels(self, table: Table, name: str) -> Any:
        if self.labels_by_text:
            matches = [self.labels_by_text.get(text, []) for text in table.text(name)]
            match_counts = np.fromiter(map(len, matches), int)
            table.check_cells(name, match_counts == 0, self.problem)
            table.check_cells(name, match_counts > 1, "is the text of several labels", "rename those nodes")
            return [match[0] for match in matches]
        numbers = table.read_finite(name)
        if self.labels.dtype == object:
            is_found = np.isin(numbers, self.labels.astype(np.float64))
        else:
            is_found = (numbers == np.floor(numbers)) & (numbers >= 0) & (numbers < len(self.labels))
        table.check_cells(name, ~is_found, self.problem)
        return numbers.astype(np.int64)
