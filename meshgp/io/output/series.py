"""Several sets of arrays on one domain, as a ParaView time series."""

from pathlib import Path

from meshgp.io.output.columns import quote_xml_attribute
from meshgp.support.types import FilePath


def list_series_paths(path: FilePath, count: int) -> list[Path]:
    """Return the paths of the .vtu files beside a .pvd file, numbered from 1."""
    return [Path(path).with_name(f"{Path(path).stem}_{number}.vtu") for number in range(1, count + 1)]


def write_series(path: Path, count: int) -> None:
    """Write the .pvd index of `count` members."""
    datasets = "".join(
        f'<DataSet timestep="{step}" file={quote_xml_attribute(member.name)}/>\n'
        for step, member in enumerate(list_series_paths(path, count), 1)
    )
    path.write_text(
        f'<VTKFile type="Collection">\n<Collection>\n{datasets}</Collection>\n</VTKFile>\n', "utf-8"
    )
