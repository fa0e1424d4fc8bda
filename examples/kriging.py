"""Emulate a simulator of two inputs from 30 runs, with derivatives. Writes kriging.png."""

from pathlib import Path

import numpy as np

import meshgp as mg

DATA_DIRECTORY = Path(__file__).resolve().parents[1] / "data"

runs = np.loadtxt(DATA_DIRECTORY / "runs.csv", delimiter=",", skiprows=1)
new_inputs = np.loadtxt(DATA_DIRECTORY / "new_inputs.csv", delimiter=",", skiprows=1)

post = mg.fit(runs[:, :2], runs[:, 2], mg.Matern(nu=2.5), extra_noise_sd=0)  # a simulator has no noise
print(post)

prediction = post.predict(new_inputs)
print("frequency, damping, mean, sd, and the mean's derivative in each input:")
print(np.column_stack([new_inputs, prediction.mean, prediction.sd, prediction.derivatives.mean]).round(3))

mg.plot.save(mg.plot.mean_and_sd(post, name="amplitude"), "kriging.png")
