"""Entries of the resolvents, estimated from their products with a few hundred fixed probe vectors.

Unknowns get colours and random signs, and probe k holds the signs of colour k. Row i of G times the probe
of j's colour is then G_ij, plus a signed sum over the other unknowns of that colour. Three things keep that
error small: near neighbours differ in colour, the Neumann series P is exact, and the smoothest directions Q
are deflated:

    G = P + H Q Q' + H (I - Q Q')        H = G - P

Only the last term is probed. Every shift gets the same probes, Q and Neumann coefficients, so the error is
analytic in the shift, and cancels in a signed sum of resolvents as the resolvents themselves do.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from meshgp.linalg.dense import matmul
from meshgp.linalg.intrinsics import SIMD_WIDTH
from meshgp.linalg.iterative.conjugate_gradients import ConjugateGradientSolver, CsrArrays, PanelSolve
from meshgp.linalg.iterative.neumann import NEUMANN_DEGREE, apply_jacobi_step, compute_neumann_entries
from meshgp.linalg.jit import allocate_aligned, compiled
from meshgp.support.types import Floats, Indices

_COLOUR_COUNT = 384
_MAX_WALK_DEGREE = 4096  # walks through a node cost its degree squared, so larger hubs are left to the probes


class ProbingEstimator:
    """Estimates entries of each resolvent, with the unknowns in `solver.order`."""

    def __init__(self, solver: ConjugateGradientSolver) -> None:
        self._solver = solver
        self._inverse_diagonals = 1 / solver.diagonals
        self._lowest_shift_index = int(np.argmin(solver.diagonals.sum(axis=1)))
        size = len(solver.order)
        degrees = np.diff(solver.adjacency.indptr)
        hub_mask = sparse.diags_array(1.0 * (degrees <= _MAX_WALK_DEGREE))
        self._walk_adjacency = CsrArrays.from_matrix(hub_mask @ solver.adjacency @ hub_mask)

        components = connected_components(solver.adjacency)[1]
        self._colours = np.full(size, _COLOUR_COUNT)
        _colour_graph(
            CsrArrays.from_matrix(solver.adjacency),
            np.argsort(components, kind="stable"),
            self._colours,
            np.empty(_COLOUR_COUNT + 1),
        )
        # A hub's variance is small beside its neighbours', so each has a colour to itself.
        hubs = np.argsort(-degrees, kind="stable")[:128]
        self._colours[hubs] = _COLOUR_COUNT + np.arange(len(hubs))
        # In a smaller component all colours differ, and probing is exact.
        self._is_approximate = np.bincount(components)[components] > _COLOUR_COUNT

        rng = np.random.default_rng(0)
        self._signs = rng.choice([-1.0, 1.0], size)
        self._probes = sparse.csc_array((self._signs, (np.arange(size), self._colours)))
        self._deflation_basis = self._find_deflation_basis(rng)
        [self._coefficients] = solver.map_panels(self._probes[:, :SIMD_WIDTH], self._fit_neumann, "Variances")

    def estimate_entries(self, rows: Indices, columns: Indices) -> Floats:
        """Return G_j[rows, columns], as (J, pairs). Equal `rows` are best adjacent."""
        out = compute_neumann_entries(
            self._walk_adjacency, self._inverse_diagonals, self._coefficients, rows, columns
        )

        def compute_deflated_term(span: slice, panel: Floats, solve: PanelSolve) -> Floats:
            right = panel[columns]
            images = self._apply_remainders(panel, solve)
            return np.array([np.einsum("ij,ij->i", image[rows], right) for image in images])

        def add_probed_term(span: slice, panel: Floats, solve: PanelSolve) -> None:
            panel_columns = self._colours[columns] - span.start
            pairs = np.flatnonzero((panel_columns >= 0) & (panel_columns < SIMD_WIDTH))
            self._deflate_probes(span, panel)
            for j, image in enumerate(self._apply_remainders(panel, solve)):
                out[j, pairs] += self._signs[columns[pairs]] * image[rows[pairs], panel_columns[pairs]]

        out += sum(self._solver.map_panels(self._deflation_basis, compute_deflated_term, "Variances"))
        self._solver.map_panels(self._probes, add_probed_term, "Variances")
        return out

    def _find_deflation_basis(self, rng: np.random.Generator) -> Floats:
        """Return Q: orthonormal columns near the 32 lowest modes, from three steps of inverse iteration."""
        if not self._is_approximate.any():
            return np.zeros((len(self._signs), 1))
        vectors = rng.standard_normal((len(self._signs), 32))
        vectors[:, 0] = 1
        weights = np.eye(len(self._inverse_diagonals))[self._lowest_shift_index]
        for _ in range(3):
            vectors = self._solver.solve_sum(
                weights, (self._is_approximate * self._solver.mass)[:, None] * vectors
            )
            vectors = linalg.qr(vectors, mode="economic", check_finite=False)[0]
        return np.ascontiguousarray(vectors)

    def _deflate_probes(self, span: slice, panel: Floats) -> None:
        """Multiply the probes in `panel` by I - Q Q'."""
        panel -= matmul(self._deflation_basis, (self._probes[:, span].T @ self._deflation_basis).T)

    def _fit_neumann(self, span: slice, panel: Floats, solve: PanelSolve) -> Floats:
        """Return the coefficients that minimise the off-diagonal part of H, at the lowest shift."""
        inverse_diagonal = self._inverse_diagonals[self._lowest_shift_index]
        is_off_diagonal = (panel == 0) & self._is_approximate[:, None]
        self._deflate_probes(span, panel)
        terms = np.empty((NEUMANN_DEGREE + 1, *panel.shape))
        terms[0] = inverse_diagonal[:, None] * panel
        for term, next_term in pairwise(terms):
            apply_jacobi_step(self._walk_adjacency, inverse_diagonal, 0.0, panel, term, next_term)
        terms[0] = solve(self._lowest_shift_index, panel) - terms[0]
        terms *= is_off_diagonal
        # Rows are normalised, or the large variances along a few dangling paths would dominate.
        row_norms = np.linalg.norm(terms[0], axis=1) + np.linalg.norm(terms[-1], axis=1)
        terms /= np.where(row_norms > 0, row_norms, 1)[:, None]
        gram = np.einsum("aij,bij->ab", terms, terms)
        return np.linalg.lstsq(gram[1:, 1:], gram[1:, 0], rcond=1e-10)[0]

    def _apply_remainders(self, panel: Floats, solve: PanelSolve) -> Iterator[Floats]:
        """Yield H_j panel for each shift, with P by Horner's rule. Each result overwrites the last."""
        series, buffer = allocate_aligned(2, *panel.shape)
        for j, inverse_diagonal in enumerate(self._inverse_diagonals):
            np.multiply(panel, self._coefficients[-1] * inverse_diagonal[:, None], out=series)
            for coefficient in (*self._coefficients[-2::-1], 1.0):
                apply_jacobi_step(self._walk_adjacency, inverse_diagonal, coefficient, panel, series, buffer)
                series, buffer = buffer, series
            yield np.subtract(solve(j, panel), series, out=series)


@compiled
def _colour_graph(adjacency: CsrArrays, visit_order: Indices, colours: Indices, conflicts: Floats) -> None:
    """Give each node the colour that is rarest within distance 2. Ties are broken round-robin."""
    indptr, columns, _ = adjacency
    for step in range(len(visit_order)):
        node = visit_order[step]
        conflicts[:] = 0.0
        for entry in range(indptr[node], indptr[node + 1]):
            neighbour = columns[entry]
            conflicts[colours[neighbour]] += 1.0
            degree = indptr[neighbour + 1] - indptr[neighbour]
            if degree <= _MAX_WALK_DEGREE:
                for next_entry in range(indptr[neighbour], indptr[neighbour + 1]):
                    conflicts[colours[columns[next_entry]]] += 1.0 / degree
        best = step % _COLOUR_COUNT
        for candidate in range(step, step + _COLOUR_COUNT):
            if conflicts[candidate % _COLOUR_COUNT] < conflicts[best]:
                best = candidate % _COLOUR_COUNT
        colours[node] = best
