"""The reader of each mesh file format."""

from collections.abc import Callable

from meshgp.io.meshes.brain import read_freesurfer_curvature, read_freesurfer_surface, read_gifti
from meshgp.io.meshes.cardiac import read_carp
from meshgp.io.meshes.exchange import read_binary_medit, read_dot_mesh, read_off
from meshgp.io.meshes.gmsh import read_gmsh
from meshgp.io.meshes.npz import read_npz
from meshgp.io.meshes.obj import read_obj
from meshgp.io.meshes.ply import read_ply
from meshgp.io.meshes.raw import RawMesh
from meshgp.io.meshes.stl import read_stl
from meshgp.io.meshes.vtk_legacy import read_legacy_vtk
from meshgp.io.meshes.vtk_xml import read_xml_vtk
from meshgp.io.source import get_suffix, read_bytes, report_parse_errors
from meshgp.support.errors import InputError
from meshgp.support.types import FilePath

READERS: dict[str, Callable[[FilePath], RawMesh]] = {
    ".obj": read_obj,
    ".ply": read_ply,
    ".off": read_off,
    ".stl": read_stl,
    ".vtk": read_legacy_vtk,
    ".vtp": read_xml_vtk,
    ".vtu": read_xml_vtk,
    ".msh": read_gmsh,
    ".mesh": read_dot_mesh,
    ".meshb": read_binary_medit,
    ".gii": read_gifti,
    ".pts": read_carp,
    ".elem": read_carp,
    ".npz": read_npz,
}
# FreeSurfer's files have no fixed suffix.
_READERS_BY_MAGIC = {b"\xff\xff\xfe": read_freesurfer_surface, b"\xff\xff\xff": read_freesurfer_curvature}


def read_raw_mesh(path: FilePath) -> RawMesh:
    with report_parse_errors(path):
        reader = READERS.get(get_suffix(path)) or _READERS_BY_MAGIC.get(read_bytes(path, 3))
        if reader is None:
            raise InputError(
                "not a known kind of mesh file", remedy=f"use FreeSurfer's or one of {', '.join(READERS)}"
            )
        return reader(path)
