"""Meshes of triangles and tetrahedra."""
