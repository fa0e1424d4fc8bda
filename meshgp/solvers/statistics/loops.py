"""The compiled pass over the rows. A is given in CSR form by `starts`, `columns` and `values`."""

import numpy as np

from meshgp.linalg.jit import compiled
from meshgp.support.types import Array


@compiled
def evaluate_chebyshev(positions: Array, terms: Array) -> None:
    """Set terms[i, q] = T_q(positions[i])."""
    for row in range(len(positions)):
        previous = positions[row]
        current = 1.0
        for term in range(terms.shape[1]):
            terms[row, term] = current
            previous, current = current, 2 * positions[row] * current - previous


@compiled
def add_precisions(
    starts: Array,
    columns: Array,
    values: Array,
    terms: Array,
    pattern_starts: Array,
    pattern_columns: Array,
    precisions: Array,
) -> None:
    """Add a a' terms[i] for each row a of A, on a sorted CSR pattern."""
    for row in range(len(terms)):
        source = terms[row]
        for left in range(starts[row], starts[row + 1]):
            for right in range(starts[row], starts[row + 1]):
                entry = pattern_starts[columns[left]]
                length = pattern_starts[columns[left] + 1] - entry
                while length > 1:  # a binary search without branches
                    entry += length // 2 * (pattern_columns[entry + length // 2] <= columns[right])
                    length -= length // 2
                product = values[left] * values[right]
                target = precisions[entry]
                for term in range(len(source)):
                    target[term] += product * source[term]


@compiled
def add_information(
    starts: Array,
    columns: Array,
    values: Array,
    terms: Array,
    residuals: Array,
    products: Array,
    information: Array,
) -> None:
    """Set products[i] to the flat outer product of residuals[i] and terms[i], and add A' products."""
    term_count = terms.shape[1]
    for row in range(len(terms)):
        source = products[row]
        for column in range(residuals.shape[1]):
            residual = residuals[row, column]
            for term in range(term_count):
                source[np.uintp(column * term_count + term)] = residual * terms[row, term]
        for entry in range(starts[row], starts[row + 1]):
            value = values[entry]
            target = information[columns[entry]]
            for index in range(len(source)):
                target[index] += value * source[index]
