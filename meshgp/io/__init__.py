"""Readers of files and of other libraries' objects, and writers. Each name is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from meshgp.io.domains import read_domain, read_fields, read_mesh
    from meshgp.io.graphs.read import read_graph
    from meshgp.io.objects import as_domain
    from meshgp.io.observations import Observations, iter_observations, read_observations
    from meshgp.io.output.fields import check_output, write_fields
    from meshgp.io.output.tables import write_table
    from meshgp.io.saved import load
    from meshgp.io.tables.read import iter_tables, read_table
    from meshgp.io.tables.table import Table

__all__ = [
    "Observations",
    "Table",
    "as_domain",
    "check_output",
    "iter_observations",
    "iter_tables",
    "load",
    "read_domain",
    "read_fields",
    "read_graph",
    "read_mesh",
    "read_observations",
    "read_table",
    "write_fields",
    "write_table",
]
_MODULES = {
    "domains": ("read_domain", "read_fields", "read_mesh"),
    "graphs.read": ("read_graph",),
    "objects": ("as_domain",),
    "observations": ("Observations", "iter_observations", "read_observations"),
    "output.fields": ("check_output", "write_fields"),
    "output.tables": ("write_table",),
    "saved": ("load",),
    "tables.read": ("iter_tables", "read_table"),
    "tables.table": ("Table",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
