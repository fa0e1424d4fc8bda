"""Summer temperature along two rivers in Idaho, from 45 sites and two covariates. Writes river.png.

python examples/river.py [DATA]     # the directory that contains river_middlefork/
"""

import sys
from pathlib import Path

import numpy as np

import meshgp as mg

DATA_INSTRUCTIONS = """\
The data are not part of meshgp. They are MiddleFork04.ssn, from the R package SSN2 on CRAN (US Forest
Service, GPL-3). Export three tables to DATA/river_middlefork/, and give DATA as the argument:
  nodes.csv  node, x, y: the ends of the reaches
  edges.csv  source (upstream node), target, rid, Length, AREAWTMAP, h2oAreaKm2: a row for each reach
  sites.csv  rid, ratio, Summer_mn: a row for each site"""

data_root = (
    Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[2] / "shared" / "data"
)
data_directory = data_root / "river_middlefork"
if not data_directory.is_dir():
    sys.exit(f"Directory {data_directory} does not exist.\n{DATA_INSTRUCTIONS}")

river = mg.read_graph(data_directory / "edges.csv", length="Length", nodes=data_directory / "nodes.csv")
reaches = mg.io.read_table(data_directory / "edges.csv")
site_table = mg.io.read_table(data_directory / "sites.csv")

row_by_reach_id = {rid: row for row, rid in enumerate(reaches.numbers("rid"))}
rows = [row_by_reach_id[rid] for rid in site_table.numbers("rid")]
sites = river.along_edges(rows, 1 - site_table.numbers("ratio"))  # ratio counts from the downstream end
temperature = site_table.numbers("Summer_mn")

# Both are known for every reach, so they are available at the sites and for the map.
covariates = np.column_stack([reaches.numbers("AREAWTMAP") / 1000, np.log(reaches.numbers("h2oAreaKm2") + 1)])
post = mg.fit(sites, temperature, covariates=covariates[rows])
print(post)
names = ("constant", "precipitation (m)", "log(1 + drainage area in km2)")
for name, beta, variance in zip(names, post.beta, post.beta_cov.diagonal(), strict=True):
    print(f"{name}: {beta:.2f} +- {np.sqrt(variance):.2f}")
scores = {"with": post.validate(), "without": mg.fit(sites, temperature).validate()}
for name, score in scores.items():
    print(f"leave-one-out {name} covariates: RMSE {score.rmse:.2f} C, log score {score.log_score:.2f}")

# Each node takes the covariates of the reach that leaves it; an outlet, those of one that arrives.
reach_by_node = np.empty(river.size, int)
for end_nodes in river.edges.T[::-1]:
    reach_by_node[end_nodes] = np.arange(len(end_nodes))
mg.plot.save(
    mg.plot.mean_and_sd(post, name="temperature (C)", covariates=covariates[reach_by_node]), "river.png"
)
