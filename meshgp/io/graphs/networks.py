"""Converting a networkx graph with the rules that graph files follow."""

from numbers import Real
from typing import Any

from meshgp.domains import Graph
from meshgp.io.graphs.measures import choose_measure, is_measure


def convert_networkx(
    network: Any, weight: str | None = None, length: str | None = None, **options: Any
) -> Graph:
    edges = [data for *_, data in network.edges(data=True)]
    names = dict.fromkeys(name for data in edges for name in data if isinstance(name, str) and name != "id")
    numeric_names = [
        name for name in names if is_measure(name) or all(_is_number(data.get(name, 0)) for data in edges)
    ]
    weight, length = choose_measure(numeric_names, weight, length)
    if weight is None and length is None:
        options["cell_data"] = {}  # Otherwise `Graph` reports the weights that the user chose to ignore.
    return Graph.from_networkx(network, weight, length, **options)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
