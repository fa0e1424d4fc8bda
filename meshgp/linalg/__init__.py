"""Dense and sparse linear algebra, with no knowledge of meshes."""
