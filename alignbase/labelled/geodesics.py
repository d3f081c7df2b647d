"""Geodesic distance on a mesh, as the shortest path along its edges (Dijkstra's algorithm)."""

from collections.abc import Iterator

import numpy as np

from alignbase.labelled.grids import INCLUSIVE

# SciPy gives a distance for every centre and vertex, so it gets a few centres and their part of the mesh.
_CENTRES_AT_ONCE = 128


class GeodesicSearch:
    """Finds the vertices around others.

    Parameters
    ----------
    coordinates : ndarray, shape (n_vertices, 3)
    faces : ndarray of int, shape (n_faces, 3)
    """

    def __init__(self, coordinates: np.ndarray, faces: np.ndarray) -> None:
        from scipy.sparse import csr_array
        from scipy.spatial import KDTree

        self._coordinates = coordinates.astype(float)
        size = len(coordinates)
        ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
        edges = csr_array((np.ones(faces.size), ends), shape=(size, size))
        edges = (edges + edges.T).tocoo()
        lengths = np.linalg.norm(self._coordinates[edges.row] - self._coordinates[edges.col], axis=1)
        self._graph = csr_array((lengths, (edges.row, edges.col)), shape=(size, size))
        self._tree = KDTree(self._coordinates)

    def within(self, centres: np.ndarray, radius: float) -> Iterator[np.ndarray]:
        """Yield the vertices within a radius of each centre. Centres that lie close together are quickest."""
        from scipy.sparse.csgraph import dijkstra

        limit = radius * INCLUSIVE
        for start in range(0, len(centres), _CENTRES_AT_ONCE):
            some = centres[start : start + _CENTRES_AT_ONCE]
            places = self._coordinates[some]
            middle = places.mean(axis=0)
            # No path is shorter than a straight line, so none leaves this ball.
            reach = np.linalg.norm(places - middle, axis=1).max() + limit * INCLUSIVE
            near = np.array(self._tree.query_ball_point(middle, reach, return_sorted=True))
            distances = dijkstra(self._graph[near][:, near], indices=np.searchsorted(near, some), limit=limit)
            for is_inside in distances <= limit:
                yield near[is_inside]
