"""Find a heat source on a curved shell from 15 thermometers. Writes emulate_and_calibrate.png."""

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import spsolve
from scipy.spatial import Delaunay
from scipy.stats import qmc

import meshgp as mg

plane = np.mgrid[-1:1:35j, -1:1:35j].reshape(2, -1).T
height = 0.6 * np.exp(-2 * np.sum(plane**2, axis=1)) + 0.25 * plane[:, 0] * plane[:, 1]
mesh = mg.Mesh(np.column_stack([plane, height]), Delaunay(plane).simplices, boundary="reflecting")
NAMES = ["source x", "source y", "conductivity"]
BOUNDS = np.array([(-0.6, 0.6), (-0.6, 0.6), (0.05, 1.0)])


def simulate_fields(params):
    """Solve for steady heat flow along the shell, with loss to the air: u - k Laplacian(u) = source."""
    stiffness = mesh.pencil.stiffness
    mass = mesh.pencil.mass
    fields = []
    for x, y, conductivity in params:
        source = mesh.readout.T @ (100 * np.exp(-np.sum((plane - [x, y]) ** 2, axis=1) / 0.3))
        solution = spsolve(conductivity * stiffness + diags_array(mass), mass * source)
        fields.append(mesh.readout @ solution)
    return np.array(fields)


# Design: a space-filling start, then the runs that the emulator suggests.
params = qmc.scale(qmc.LatinHypercube(3, rng=0).random(40), *BOUNDS.T)
fields = simulate_fields(params)
next_params = mg.emulate(params, fields, domain=mesh).suggest(20, bounds=BOUNDS)
params = np.vstack([params, next_params])
fields = np.vstack([fields, simulate_fields(next_params)])
emulator = mg.emulate(params, fields, domain=mesh)
print(emulator, emulator.cross_validate(), sep="\n")

sensitivity = emulator.sobol(BOUNDS)
for name, total_index in zip(NAMES, sensitivity.overall_total, strict=True):
    print(f"{name} has a total Sobol index of {total_index:.2f}")

# Calibration with unknown noise, from measurements of a held-out run at the suggested sites.
rng = np.random.default_rng(1)
true_params = np.array([0.3, -0.25, 0.15])
sensors = emulator.suggest_sensors(15, bounds=BOUNDS)
true_field = simulate_fields([true_params])[0]
measurements = true_field[sensors.vertices] + rng.normal(0, 0.3, 15)
calibration = emulator.calibrate(sensors, measurements, bounds=BOUNDS)
print(calibration, f"True parameters: {true_params}, and noise sd: 0.3", sep="\n")

# One draw of the field for each of many draws of the parameters carries both kinds of uncertainty.
param_draws = calibration.samples[:300]
draws = np.array([emulator.sample(1, point, seed)[0, 0] for seed, point in enumerate(param_draws)])
mean_temperature = np.average(draws, axis=1, weights=mesh.vertex_measure)
print(f"Mean temperature: {mean_temperature.mean():.2f} +- {mean_temperature.std():.2f}")

panels = {
    "true temperature": true_field,
    "calibrated mean": draws.mean(axis=0),
    "calibrated sd": draws.std(axis=0),
    "Sobol index of conductivity": sensitivity.total[2],
}
mg.plot.save(mg.plot.values(mesh, panels, sensors, view=(-60, 40)), "emulate_and_calibrate.png")
