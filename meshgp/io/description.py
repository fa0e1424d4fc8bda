"""A text summary of a file's contents."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from meshgp.domains import Domain
from meshgp.io.domains import build_domain, is_graph_file, read_domain
from meshgp.io.graphs.measures import AMBIGUOUS_MEASURE, UNWEIGHTED
from meshgp.io.meshes.formats import read_raw_mesh
from meshgp.io.meshes.npz import CELL_NAMES, read_arrays
from meshgp.io.saved import is_saved, load
from meshgp.io.source import attach_path, get_suffix
from meshgp.io.suffixes import TABLE_SUFFIXES
from meshgp.support.errors import InputError, notify
from meshgp.support.types import FilePath

_MAX_ARRAYS_LISTED = 40


def describe_file(path: FilePath, *, weld: bool = True, **graph_options: Any) -> str:
    """Describe a mesh, graph, cloud, saved model, table or set of arrays. The options are `read_domain`'s."""
    if is_saved(path):
        model = load(path)
        return repr(model).strip("<>") + (
            "" if model.domain is None else f"\n\n{_describe_domain(model.domain)}"
        )
    if is_graph_file(path, graph_options):
        return _describe_domain(_read_any_graph(path, graph_options))
    if get_suffix(path) in TABLE_SUFFIXES:
        return _describe_table(path, graph_options.get("decimal"))
    arrays = read_arrays(path) if get_suffix(path) == ".npz" else {}  # may hold a simulator's runs too
    raw = read_raw_mesh(path) if "vertices" in arrays or not arrays else None
    if raw is None or (raw.point_data and not raw.vertices.size):
        return f"kind        arrays with no mesh{_list_shapes('arrays', raw.point_data if raw else arrays)}"
    with attach_path(path):
        domain = build_domain(raw, weld=weld)
        description = _describe_domain(domain)
    listed_names = {"vertices", *CELL_NAMES, *domain.point_data, *domain.cell_data}
    others = {name: array for name, array in arrays.items() if name not in listed_names}
    return description + _list_shapes("other arrays", others)


def _read_any_graph(path: FilePath, options: dict[str, Any]) -> Domain:
    """A graph can be described without knowing whether its edges' numbers are weights or lengths."""
    try:
        return read_domain(path, **options)
    except InputError as error:
        if AMBIGUOUS_MEASURE not in str(error):
            raise
        notify(error.problem, argument=error.argument, rows=error.rows, remedy=error.remedy)
        options = options | {"weight": UNWEIGHTED}
        return read_domain(path, **options)


def _describe_domain(domain: Domain) -> str:
    point_arrays = _list_components("point arrays", domain.point_data)
    cell_arrays = _list_components("cell arrays" if domain.dimension > 1 else "edge arrays", domain.cell_data)
    return f"{domain.describe()}{point_arrays}{cell_arrays}"


def _describe_table(path: FilePath, decimal: str | None) -> str:
    """Read a chunk at a time, since a table may not fit in memory."""
    from meshgp.io.tables.read import iter_tables

    row_count = 0
    summaries = defaultdict(list)
    for table in iter_tables(path, decimal=decimal):
        row_count += len(table)
        numeric = table.read_numeric_columns()
        for name in filter(None, table.names):
            summaries[name].append(_summarise_values(numeric[name]) if name in numeric else None)
    texts = {name: _format_range(chunks, "text or empty") for name, chunks in summaries.items()}
    return f"kind        table\nrows        {row_count:,}{_format_listing('columns', texts)}"


def _list_components(title: str, arrays: Mapping[str, Any]) -> str:
    texts = {}
    for name, array in arrays.items():
        prefix = f"{array[0].size:,} components, " if array.size > len(array) else ""
        texts[name] = prefix + _format_range([_summarise_values(array)])
    return _format_listing(title, texts)


def _list_shapes(title: str, arrays: Mapping[str, Any]) -> str:
    texts = {}
    for name, array in arrays.items():
        shape = " x ".join(f"{size:,}" for size in array.shape)
        texts[name] = f"{shape} values, {_format_range([_summarise_values(array)])}"
    return _format_listing(title, texts)


def _summarise_values(array: Any) -> tuple[float, float, int] | None:
    """Return the minimum, the maximum and the number of missing values, or None for text."""
    if array.dtype.kind not in "fiub":
        return None
    finite = array[np.isfinite(array)].astype(float)
    return finite.min(initial=np.inf), finite.max(initial=-np.inf), array.size - finite.size


def _format_range(summaries: list[Any], text_label: str = "text") -> str:
    if None in summaries:
        return text_label
    minima, maxima, missing_counts = zip(*summaries, strict=True)
    if min(minima) > max(maxima):
        return "all missing"
    suffix = f", {sum(missing_counts):,} missing" if any(missing_counts) else ""
    return f"{min(minima):.6g} to {max(maxima):.6g}{suffix}"


def _format_listing(title: str, texts: Mapping[str, str]) -> str:
    names = list(texts)[:_MAX_ARRAYS_LISTED]
    width = max(map(len, names), default=0)
    lines = [f"{name:<{width}}  {texts[name]}" for name in names]
    if len(texts) > len(names):
        lines.append(f"and {len(texts) - len(names):,} more")
    return "\n  ".join([f"\n{title}", *lines]) if texts else ""
