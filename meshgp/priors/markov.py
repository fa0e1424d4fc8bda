"""The precision form: Matern fields of any smoothness as blocks of a sparse system.

With x = kappa^2 + lambda and alpha = a + gamma (a an integer, 0 <= gamma < 1), the spectrum is

    x^-alpha  ~  x^-a R(x),      R(x) = r_0 + sum_k r_k / (x + p_k),      r, p > 0.

That is the first entry of inv(E x + F), for small symmetric matrices E and F. So the field's covariance is
the first block of the inverse of a matrix whose blocks are sums of L and M, with no powers of L to widen
its factor.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from meshgp.functionals import LinearFunctional
from meshgp.linalg.cholesky import Block, Factor
from meshgp.linalg.dense import matmul
from meshgp.linalg.linear_forms import compute_linear_form
from meshgp.linalg.pencil import Pencil
from meshgp.linalg.rational import approximate_power
from meshgp.priors.sums import select_part
from meshgp.support.types import Array, Floats, Sparse


class ScaledPencil:
    """`matrices` are L / unit and M. Few eigenvalues exceed `unit`; those belong to single small cells."""

    def __init__(self, pencil: Pencil) -> None:
        self.pencil = pencil
        self.unit = 2 * float(np.quantile(pencil.diagonal_quotients, 0.99))
        self.matrices = pencil.stiffness / self.unit, sparse.diags_array(pencil.mass, format="csr")

    def multiply_blocks(self, coefficients: Floats, latent: Floats) -> Floats:
        """Multiply `latent`, (B, N, c), by the block matrix with these coefficients of L and M, (2, B, B)."""
        flat = latent.reshape(len(latent), -1)
        by_stiffness, by_mass = (matmul(table, flat).reshape(latent.shape) for table in coefficients)
        stiffness, mass = self.matrices
        return np.array([stiffness @ a + mass @ b for a, b in zip(by_stiffness, by_mass, strict=True)])


def get_exponent(prior: Any) -> Array:
    """Return alpha."""
    return prior.kernel.nu + prior.expansion.domain.dimension / 2


def compute_band(prior: Any, pencil: ScaledPencil) -> tuple[Array, Array, Array]:
    """Return kappa^2, and the range of x in which R must be accurate."""
    kappa_squared = 2 * prior.kernel.nu / prior.kernel.lengthscale**2 / pencil.unit
    lower = kappa_squared + 0.1 * prior.expansion.modes.first_value / pencil.unit
    return kappa_squared, lower, 1 + 10 * lower


class MarkovTerm:
    """One Matern. It is analytic in the kernel's parameters. With no poles, alpha must be an integer.

    - `order` is a, `residues` are r scaled to the kernel's variance, and `shifts` are kappa^2 + (0, p).
    - `local_variance` is about the variance of a vertex given its neighbours.
    - `coefficients`, (2, B, B), multiply L and M in each block, and `signs` are those of the blocks' pivots.
    - det(E x + F) = exp(log_leading) prod (lambda + shifts)^multiplicities, up to its sign.
    """

    def __init__(self, prior: Any, pencil: ScaledPencil, pole_count: int) -> None:
        alpha = get_exponent(prior)
        kappa_squared, lower, upper = compute_band(prior, pencil)
        scale = prior.scale * (kappa_squared + prior.expansion.lowest_eigenvalue / pencil.unit) ** alpha
        self.local_variance = scale * (1 + kappa_squared) ** -alpha / pencil.pencil.mass.mean()
        self.order = max(int(np.ceil(alpha.real - 1e-9)) - 1, 0) if pole_count else round(alpha.real)
        residues, poles = np.ones(1), np.zeros(0)
        if pole_count:
            fraction = alpha - self.order
            fraction += np.clip(fraction.real, 2e-3, 1 - 2e-3) - fraction.real  # 0 and 1 are degenerate
            residues, poles = approximate_power(fraction, lower, upper, pole_count)
        self.residues = scale * residues
        self.shifts = kappa_squared + np.append(0, poles)
        self.multiplicities = np.append(self.order, np.ones(pole_count))
        (slope, intercept), self.signs = compute_linear_form(self.order, self.residues, poles)
        self.coefficients = np.array([slope, intercept + kappa_squared * slope])
        self.log_leading = (
            np.log(np.linalg.det(slope + intercept) * self.signs.prod()) - np.log1p(poles).sum()
        )

    def differentiate_field(
        self, pencil: ScaledPencil, factors: Sequence[Factor], latent: Floats
    ) -> list[Floats]:
        """Return the derivatives of the field K a in `residues` and then in `shifts`.

        `factors` are those of L + shift M. The loads a are those that give the values `latent`, (B, N, 1).
        """
        mass = pencil.pencil.mass

        def divide(field: Floats, index: int) -> Floats:
            return pencil.unit * factors[index].solve(mass * field)

        source = pencil.multiply_blocks(self.coefficients, latent)[0, :, 0] / mass
        for _ in range(self.order):
            source = divide(source, 0)
        by_residue = [divide(source, index) for index in range(1, len(factors))]
        by_pole = [-self.residues[index] * divide(field, index) for index, field in enumerate(by_residue, 1)]
        return [source, *by_residue, -self.order * divide(latent[0, :, 0], 0), *by_pole]


@dataclass(frozen=True, eq=False)
class PrecisionForm:
    """The `terms` of a sum of Materns, joined block-diagonally.

    Block 0 of the latent vector u holds the sum of the fields, so that observations involve no other. The
    first term's field is that sum less the others. It is the roughest term, which avoids cancellation.
    """

    pencil: ScaledPencil
    parts: tuple[Any, ...]  # the spectral priors, in the kernel's order
    pole_counts: tuple[int, ...]
    term_order: list[int]  # the part of each term
    terms: list[MarkovTerm]

    @classmethod
    def build(cls, parts: tuple[Any, ...], pencil: ScaledPencil, pole_counts: tuple[int, ...]) -> Self:
        terms = [MarkovTerm(part, pencil, count) for part, count in zip(parts, pole_counts, strict=True)]
        order = np.argsort([-term.local_variance.real for term in terms], kind="stable").tolist()
        return cls(pencil, parts, pole_counts, order, [terms[index] for index in order])

    def concatenate(self, name: str) -> Array:
        """Join an attribute of all the terms."""
        return np.hstack([getattr(term, name) for term in self.terms])

    @cached_property
    def signs(self) -> Floats:
        return self.concatenate("signs")

    @cached_property
    def field_blocks(self) -> Array:
        """The first block of each term."""
        return np.cumsum([0] + [len(term.signs) for term in self.terms[:-1]])

    @cached_property
    def transform(self) -> Floats:
        """T, (B, B), which maps u to the terms' own blocks."""
        transform = np.eye(len(self.signs))
        transform[0, self.field_blocks[1:]] = -1
        return transform

    @cached_property
    def coefficients(self) -> Array:
        """(2, B, B): of L and of M in each block."""
        tables = [block_diag(*(term.coefficients[index] for term in self.terms)) for index in range(2)]
        return self.transform.T @ np.array(tables) @ self.transform

    @cached_property
    def blocks(self) -> dict[tuple[int, ...], Block]:
        """The nonzero blocks on and above the diagonal, by their index in `coefficients`."""
        indices = map(tuple, np.argwhere(np.triu(self.coefficients)).tolist())
        return {x: Block(x[1], x[2], self.coefficients[x], self.pencil.matrices[x[0]]) for x in indices}

    def map_to_latent(self, rows: LinearFunctional) -> Sparse:
        """Return `rows` as a matrix on u, (len(rows), B N)."""
        first, *others = (self.parts[i].map_to_unknowns(select_part(rows, i)) for i in self.term_order)
        shape = len(rows), len(self.signs) * first.shape[1]

        def embed(matrix: Sparse, block: int) -> Sparse:
            return sparse.csr_array(
                (matrix.data, matrix.indices + block * first.shape[1], matrix.indptr), shape
            )

        differences = (
            embed(x - first, int(block)) for x, block in zip(others, self.field_blocks[1:], strict=True)
        )
        return sum(differences, embed(first, 0))

    def multiply(self, latent: Floats) -> Floats:
        """Return P latent, (B, N, c)."""
        return self.pencil.multiply_blocks(self.coefficients, latent)

    def compute_energy(self, latent: Floats) -> Floats:
        """Return latent' P latent, (c, c)."""
        column_count = latent.shape[2]
        return matmul(latent.reshape(-1, column_count).T, self.multiply(latent).reshape(-1, column_count))

    def compute_log_determinant(self, factors: Sequence[Factor]) -> float:
        """Return log |det P|, from the factors of L + shift M at each of the terms' shifts."""
        mass = self.pencil.pencil.mass
        of_mass = np.log(mass).sum()
        of_shifts = (
            np.array([factor.logdet for factor in factors]) - of_mass - len(mass) * np.log(self.pencil.unit)
        )
        of_leading = len(mass) * self.concatenate("log_leading").sum()
        return self.concatenate("multiplicities") @ of_shifts + of_leading + len(self.signs) * of_mass

    def differentiate_field(self, factors: Sequence[Factor], latent: Floats) -> Floats:
        """Return the derivatives of the field in each term's residues and shifts, as columns."""
        own_latents = np.split(np.einsum("ab,bnc->anc", self.transform, latent), self.field_blocks[1:])
        remaining = iter(factors)
        columns = []
        for term, own_latent in zip(self.terms, own_latents, strict=True):
            columns += term.differentiate_field(
                self.pencil, [next(remaining) for _ in term.shifts], own_latent
            )
        return np.column_stack(columns)
