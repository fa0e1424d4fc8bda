"""Fit five million noisy observations on a torus in one pass, in bounded memory. Writes large_n.png."""

import matplotlib.pyplot as plt
import numpy as np

import meshgp as mg


def build_torus(major_count=96, minor_count=40):
    """Return a torus with radii 2 and 0.8, on a periodic grid of `major_count` by `minor_count` vertices."""
    indices = np.arange(major_count * minor_count).reshape(major_count, minor_count)
    major_index, minor_index = np.divmod(indices.ravel(), minor_count)
    major_angle = 2 * np.pi * major_index / major_count
    minor_angle = 2 * np.pi * minor_index / minor_count
    radius = 2 + 0.8 * np.cos(minor_angle)
    vertices = [radius * np.cos(major_angle), radius * np.sin(major_angle), 0.8 * np.sin(minor_angle)]
    shifts = [(0, 0), (1, 0), (1, 1), (0, 1)]
    quads = np.column_stack([np.roll(indices, shift, axis=(0, 1)).ravel() for shift in shifts])
    triangles = np.vstack([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])
    return mg.Mesh(np.column_stack(vertices), triangles)


mesh = build_torus()
x, y, z = mesh.vertices.T
truth = np.sin(2 * x) * np.cos(1.5 * y) + 0.8 * z
observed_vertices = np.flatnonzero(np.hypot(x - 1.4, y + 1.4) > 0.9)  # one patch has no observations


def generate_batches(batch_count=20, row_count=250_000):
    """Simulate files, a database cursor or a live feed. `stated_sd` omits extra noise of sd 0.5."""
    rng = np.random.default_rng(0)
    for _ in range(batch_count):
        vertex = rng.choice(observed_vertices, row_count)
        stated_sd = rng.uniform(0.5, 3.0, row_count)
        yield mesh.at(vertex), truth[vertex] + rng.normal(0, np.hypot(stated_sd, 0.5)), stated_sd


with mg.show_progress():
    post = mg.fit(generate_batches(), rank=256)
print(post)
prediction = post.predict()
rmse = np.sqrt(np.mean((prediction.mean - truth)[observed_vertices] ** 2))
print(f"RMSE at the observed vertices: {rmse:.4f}")

sites, batch_values, _ = next(generate_batches())
vertex_values = np.full(mesh.size, np.nan)
vertex_values[sites.vertices] = batch_values
upper_cells = mesh.cells[z[mesh.cells].mean(axis=1) > 0]
figure, axes = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
panels = {
    "One observation at each vertex": vertex_values,
    "Posterior mean": prediction.mean,
    "Posterior sd": prediction.sd,
}
for axis, (title, values) in zip(axes, panels.items(), strict=True):
    colour_options = {"cmap": "magma"} if values is prediction.sd else {"cmap": "RdBu_r", "clim": (-2, 2)}
    figure.colorbar(axis.tripcolor(x, y, upper_cells, values, **colour_options), shrink=0.8)
    axis.set(title=title, aspect="equal")
    axis.set_axis_off()
figure.savefig("large_n.png", dpi=110)
print("wrote large_n.png")
