"""A smooth simulator on a sheet, whose side at x = 0 is fixed at 3, and its emulator."""

import numpy as np
import pytest
from shapes import build_square_mesh

import meshgp as mg


class SheetStudy:
    def __init__(self):
        vertices, cells = build_square_mesh(9)
        vertices[:, 0] **= 2
        self.mesh = mg.Mesh(vertices, cells)
        all_params = np.random.default_rng(0).uniform(1, 3, (70, 2))
        self.params = all_params[:30]
        self.new_params = all_params[30:]
        self.fields = self.simulate(self.params)
        self.emulator = mg.emulate(self.params, self.fields, self.mesh)

    def simulate(self, params):
        x, y = self.mesh.vertices[:, :2].T
        return 3 + x * np.sin(2 * params[:, :1] * x + params[:, 1:] * y)

    def simulate_vectors(self, params):
        return np.stack([self.simulate(params), -self.simulate(params / 2)], axis=2)


@pytest.fixture(scope="package")
def study():
    return SheetStudy()
