"""Map noisy data on a folded surface, where Euclidean distance is the wrong metric. Writes surface.png."""

from pathlib import Path

import numpy as np

import meshgp as mg

DATA_DIRECTORY = Path(__file__).resolve().parents[1] / "data"

mesh = mg.read_mesh(DATA_DIRECTORY / "folded.vtu")
observations = np.genfromtxt(DATA_DIRECTORY / "folded_readings.csv", delimiter=",", names=True)
sites = mesh.locate(np.column_stack([observations["x"], observations["y"], observations["z"]]))

post = mg.fit(sites, observations["value"], noise_sd=observations["sd"])
print(post)

# The same data, with Euclidean distance, which crosses the folds.
ambient_post = mg.fit(sites, observations["value"], mg.Ambient(mg.Matern()), noise_sd=observations["sd"])
truth = mesh.point_data["truth"]
rmse = {}
coverage = {}
for name, model in {"along the surface": post, "through space": ambient_post}.items():
    prediction = model.predict()
    lower, upper = prediction.interval(0.95)
    rmse[name] = np.sqrt(np.mean((prediction.mean - truth) ** 2))
    coverage[name] = np.mean((lower < truth) & (truth < upper))
    print(f"{name}: RMSE {rmse[name]:.2f}, and {coverage[name]:.0%} of the truth lies in the 95% intervals")

mg.plot.save(mg.plot.mean_and_sd(post, view=(-70, 27)), "surface.png")
