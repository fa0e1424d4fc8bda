"""The gradient and the working variates of the sparse solver's likelihood."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from meshgp.linalg.cholesky import Block, Factor
from meshgp.linalg.complex_step import compute_log_derivative
from meshgp.linalg.dense import compute_gram_root, matmul
from meshgp.linalg.threads import map_parallel
from meshgp.priors.markov import MarkovTerm, PrecisionForm
from meshgp.solvers.base import Directions, LikelihoodGradient, differentiate_noise
from meshgp.solvers.data import GaussianData
from meshgp.solvers.sparse.conditional import SparseConditional
from meshgp.solvers.sparse.system import PosteriorPrecision, expand_information_vector, expand_precision
from meshgp.support.types import Array, Floats, Sparse


def differentiate_likelihood(
    conditional: SparseConditional, factors: list[Factor], directions: Directions, names: Collection[str]
) -> LikelihoodGradient:
    """Twice the derivative is k d log det P, less dP summed against k inv(Q) + u u'.

    `factors` are those of L + shift M.
    """
    data = conditional.data.with_extra_variance(conditional.data.extra_variance + conditional.jitter)
    form = conditional.precision.form
    kernel = conditional.prior.kernel
    mass = form.pencil.matrices[1]
    diagonals = np.array(map_parallel(lambda factor: factor.compute_inverse_entries(mass), factors))
    by_shift = form.concatenate("multiplicities") * form.pencil.unit * matmul(diagonals, mass.data)
    squared_precision = expand_precision(data, mass.shape[0], 2)
    traces, noise_trace = _compute_traces(conditional.precision, squared_precision)
    moments = directions.field_count * traces + _compute_energies(form, directions.apply(conditional.mode))
    residual_factor = data.compute_residual_factor(conditional.mode[0, data.support], 2)
    by_noise = differentiate_noise(data, residual_factor, noise_trace, directions)

    def linearise(name: str, value: Any) -> Array:
        """Return the likelihood to first order, followed by each term's residues and shifts."""
        parts = conditional.prior.with_kernel(kernel.with_parameters({name: value})).parts
        terms = [MarkovTerm(parts[index], form.pencil, form.pole_counts[index]) for index in form.term_order]
        moved = PrecisionForm(form.pencil, parts, form.pole_counts, form.term_order, terms)
        log_determinant = (
            by_shift @ moved.concatenate("shifts") + mass.shape[0] * moved.concatenate("log_leading").sum()
        )
        jitter = (
            conditional.jitter
            * moved.concatenate("local_variance").sum()
            / form.concatenate("local_variance").sum()
        )
        likelihood = (directions.field_count * log_determinant - (moved.coefficients * moments).sum()) / 2
        return np.hstack(
            [likelihood + by_noise * jitter, *(np.append(term.residues, term.shifts) for term in terms)]
        )

    derivatives = {
        name: compute_log_derivative(partial(linearise, name), kernel.parameters()[name]) for name in names
    }
    field_derivatives = form.differentiate_field(
        factors, np.einsum("bnc,c->bn", conditional.mode, directions.probe)[..., None]
    )
    fields = [matmul(field_derivatives, derivative[1:]) for derivative in derivatives.values()]
    products = _multiply_variates(
        conditional, data, squared_precision, residual_factor, fields, directions.probe
    )
    variates = dict(
        zip([*derivatives, "extra"], _whiten_variates(conditional.whitened, *products)[:, None], strict=True)
    )
    return LikelihoodGradient(
        {name: derivative[0] for name, derivative in derivatives.items()}, by_noise, variates
    )


def _compute_traces(precision: PosteriorPrecision, other: Sparse) -> tuple[Floats, float]:
    """Return inv(Q) summed against the matrix of each coefficient, and against `other` in the first block."""
    inverse = precision.factor.compute_selected_inverse()

    def compute_trace(block: Block) -> float:
        return np.einsum("i,i", inverse[precision.analysis.find_entry_indices(block)], block.matrix.data)

    traces = np.zeros(precision.form.coefficients.shape)
    for (matrix_index, row, column), block in precision.form.blocks.items():
        traces[matrix_index, row, column] = traces[matrix_index, column, row] = compute_trace(block)
    return traces, compute_trace(Block(0, 0, 1.0, other))


def _compute_energies(form: PrecisionForm, latent: Floats) -> Floats:
    """Return u_i' L u_j and u_i' M u_j, in the layout of the form's coefficients."""
    products = np.array([[matrix @ block for block in latent] for matrix in form.pencil.matrices])
    flat = latent.reshape(len(latent), -1)
    return np.array([matmul(flat, product.reshape(flat.shape).T) for product in products])


def _multiply_variates(
    conditional: SparseConditional,
    data: GaussianData,
    squared_precision: Sparse,
    residual_factor: Floats,
    fields: list[Floats],
    probe: Floats,
) -> tuple[Floats, Floats]:
    """Return B' inv(C) Z and Z' inv(C) Z. Z holds the `fields` at the rows, and last z = inv(C) B probe.

    With almost no noise, the exact products of z are lost to rounding. But then no two rows share a site,
    so a field can represent z.
    """
    precision = conditional.precision
    loads = precision.form.multiply(conditional.mode)[0]  # A' inv(C) B
    row_counts = abs(expand_precision(data, len(loads), 0)).sum(axis=1)
    variates = np.column_stack([*fields, matmul(loads, probe) / np.where(row_counts > 0, row_counts, np.inf)])
    noise_loads = matmul(
        expand_information_vector(data, len(loads), 2) - squared_precision @ conditional.mode[0], probe
    )
    solved = precision.solve_field(np.column_stack([precision.data_precision @ variates, noise_loads]))
    residuals = variates - solved[0, :, :-1]
    with_columns = matmul(loads.T, variates)
    gram = matmul(residuals.T, precision.data_precision @ residuals) + precision.form.compute_energy(
        solved[..., :-1]
    )
    squared_norm = np.sum((data.compute_residual_factor(conditional.mode[0, data.support], 3) @ probe) ** 2)
    noise_product = squared_norm - np.einsum("v,v", noise_loads, solved[0, :, -1])
    if noise_product > 1e-5 * squared_norm:
        gram[-1] = gram[:, -1] = np.append(matmul(residuals.T, noise_loads)[:-1], noise_product)
        with_columns[:, -1] = residual_factor.T @ (residual_factor @ probe)
    return with_columns, gram


def _whiten_variates(whitened: Floats, with_columns: Floats, gram: Floats) -> Floats:
    """Construct coordinates that have these products, since there is no explicit W to whiten with."""
    norms = np.linalg.norm(whitened, axis=0)
    norms[norms == 0] = 1
    projected = np.linalg.lstsq((whitened / norms).T, with_columns / norms[:, None], rcond=1e-7)[0]
    return np.vstack([projected, compute_gram_root(gram - projected.T @ projected)]).T
