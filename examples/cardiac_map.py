"""Estimate activation time and conduction speed, with uncertainty, from catheter points near a heart wall.

Writes cardiac_points.csv, cardiac_map.vtu for ParaView, and cardiac_map.png. The command line makes such a
map from the same table:

    meshgp fit data/folded.vtu cardiac_points.csv --max-distance 3 --drop-far --speed -o map.vtu
"""

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

import meshgp as mg

mesh = mg.read_mesh(Path(__file__).resolve().parents[1] / "data" / "folded.vtu")
points = mesh.vertices
rng = np.random.default_rng(0)

# Simulate a wave at 0.8 mm/ms, and at 0.3 mm/ms in a scar. Its arrival time is that of the shortest path.
# Steps span up to three edges, which reduces the bias towards the directions of the mesh's edges.
scar_centre = points[np.linalg.norm(points, axis=1).argmin()]
is_scar = np.linalg.norm(points - scar_centre, axis=1) < 16
true_speed = np.where(is_scar, 0.3, 0.8)
edges = sparse.coo_array((np.ones(mesh.cells.size), (mesh.cells.ravel(), np.roll(mesh.cells, 1, 1).ravel())))
adjacency = (edges + edges.T).tocsr()
sources, targets = (adjacency @ adjacency @ adjacency).nonzero()
travel_times = (
    np.linalg.norm(points[sources] - points[targets], axis=1)
    * (1 / true_speed[sources] + 1 / true_speed[targets])
    / 2
)
true_time = dijkstra(sparse.csr_matrix((travel_times, (sources, targets))), indices=points[:, 0].argmin())

# The noise sd is 0.3 mm in position and 1 ms in time. Five outliers lie far from the wall.
sampled_vertices = rng.choice(mesh.size, 600, replace=False)
x, y, z = rng.normal(points[sampled_vertices], 0.3).T
y[:5] += 2 * np.ptp(points[:, 1])
mg.io.write_table(
    "cardiac_points.csv", {"x": x, "y": y, "z": z, "value": rng.normal(true_time[sampled_vertices], 1)}
)

observations = mg.io.read_observations("cardiac_points.csv", mesh, max_distance=3, drop_far=True)
post = mg.fit(observations.sites, observations.y)
activation = post.predict()
gradient = post.gradient(mesh.everywhere())
lower, speed, upper = gradient.speed_quantiles([0.05, 0.5, 0.95])
probability_slow = gradient.probability_slower(0.5)

print(post)
rmse = np.sqrt(np.mean((activation.mean - true_time) ** 2))
scar_speed = np.median(speed[is_scar])
healthy_speed = np.median(speed[~is_scar])
print(f"activation time: RMSE {rmse:.2f} ms")
print(f"median speed: {scar_speed:.2f} mm/ms in the scar, {healthy_speed:.2f} elsewhere")

arrays = {
    "mean": activation.mean,
    "sd": activation.sd,
    "gradient": gradient.mean,
    "direction": gradient.direction,
}
arrays |= {"speed": speed, "speed_lower": lower, "speed_upper": upper, "probability_slow": probability_slow}
mg.write_fields("cardiac_map.vtu", mesh, arrays)

panels = {"activation time (ms)": activation.mean, "speed (mm/ms, up to 1.2)": speed.clip(max=1.2)}
mg.plot.save(
    mg.plot.values(mesh, panels | {"P(speed < 0.5)": probability_slow}, observations.sites), "cardiac_map.png"
)
