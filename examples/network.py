"""Traffic speed on every street of a town, from sensors at some junctions. Writes network.png."""

from pathlib import Path

import meshgp as mg

DATA_DIRECTORY = Path(__file__).resolve().parents[1] / "data"

roads = mg.read_graph(DATA_DIRECTORY / "roads.csv", length="length", nodes=DATA_DIRECTORY / "junctions.csv")
observations = mg.io.read_observations(DATA_DIRECTORY / "road_readings.csv", roads)

post = mg.fit(observations.sites, observations.y, mg.Matern(nu=1.5), noise_sd=observations.noise_sd)
print(post)
scores = post.validate()
print(scores)

start, end = roads.labels[roads.edges[0]]
midpoint = post.predict(roads.along(start, end, 0.5))
print(f"halfway from {start} to {end}: {midpoint.mean[0]:.1f} km/h, with sd {midpoint.sd[0]:.1f}")

mg.plot.save(mg.plot.mean_and_sd(post, name="km/h"), "network.png")
