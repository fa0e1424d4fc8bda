"""Mesh files: each reader returns a `RawMesh`."""
