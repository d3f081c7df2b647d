"""The grid of a volume, as a `Space`. A voxel is known by its number in NumPy's order, from 0."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from alignbase.extras import require

# Headers hold float32, and programs round them differently.
_SAME_MM = 1e-3
# A voxel at exactly the radius is inside, though an affine is only float32.
INCLUSIVE = 1 + 1e-6
MNI = "MNI"
# By NIfTI's codes.
_SPACES = {1: "scanner", 2: "aligned", 3: "Talairach", 4: MNI, 5: "another template"}


@dataclass(frozen=True, eq=False)
class Grid:
    """`affine` turns indices into millimetres, and `space` is NIfTI's code for their space: 4 is MNI."""

    shape: tuple[int, ...]
    affine: np.ndarray
    space: int

    def __str__(self) -> str:
        sizes, corner = np.linalg.norm(self.affine[:3, :3], axis=0), self.affine[:3, 3]
        return (
            f"{' × '.join(map(str, self.shape))} voxels of {' × '.join(f'{x:.3g}' for x in sizes)} mm, "
            f"from ({', '.join(f'{x:.4g}' for x in corner)})"
        )

    @property
    def name(self) -> str:
        return _SPACES.get(self.space, "unknown")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def numbers(self, labels: np.ndarray) -> np.ndarray:
        return labels.astype(np.int64)

    def describe(self, voxels: np.ndarray) -> pl.DataFrame:
        """Only in a template is the midline at x = 0."""
        x = pl.Series(self.places(voxels)[0] * (self.name in (MNI, "Talairach")))
        return pl.select(
            hemisphere=pl.when(x < 0).then(pl.lit("L")).when(x > 0).then(pl.lit("R")),
            vertex=pl.lit(None, pl.Int64),
            structure=pl.lit(None, pl.String),
        )

    def matches(self, other: Any) -> bool:
        is_alike = isinstance(other, Grid) and self.shape == other.shape
        return is_alike and np.allclose(self.affine, other.affine, rtol=0, atol=_SAME_MM)

    def places(self, voxels: np.ndarray) -> np.ndarray:
        """Return the voxels' centres in millimetres, shape (3, n_voxels)."""
        return self.affine[:3, :3] @ np.array(np.unravel_index(voxels, self.shape)) + self.affine[:3, 3:]

    def neighbours_among(self, voxels: np.ndarray) -> Callable[[np.ndarray, float], Sequence[Sequence[int]]]:
        """Return a search for those of the voxels that lie in a sphere around each centre."""
        from scipy.spatial import KDTree

        tree = KDTree(self.places(voxels).T)

        def within(centres: np.ndarray, radius: float) -> Sequence[Sequence[int]]:
            return tree.query_ball_point(self.places(centres).T, radius * INCLUSIVE, return_sorted=True)

        return within

    def image(self, voxels: np.ndarray, values: np.ndarray) -> Any:
        """Return a `nibabel.Nifti1Image` of the values, which is NaN in all other voxels."""
        require("brain", "A brain map")
        import nibabel

        volume = np.full(self.shape, np.nan, np.float32)
        volume.flat[voxels] = values
        image = nibabel.Nifti1Image(volume, self.affine)
        image.set_sform(self.affine, self.space or "aligned")
        image.header.set_xyzt_units("mm")
        return image

    def to_json(self) -> str:
        return json.dumps({"shape": self.shape, "affine": self.affine.tolist(), "space": self.space})

    @classmethod
    def from_json(cls, text: str) -> "Grid":
        given = json.loads(text)
        return cls(tuple(given["shape"]), np.array(given["affine"]), given["space"])
