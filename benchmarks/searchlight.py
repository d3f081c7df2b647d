"""Time the searchlight against rsatoolbox and mne-rsa, and on a whole brain.

    python benchmarks/searchlight.py [peer | brain | surface | fsaverage]

Data are made up: 92 items, 13 layers, and spheres of 8 mm among voxels of 3 mm, or patches of 10 mm on a
mesh. The exit status is 1 if a goal is missed.
"""

import resource
import sys
import time

import numpy as np
import xarray as xr
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from alignbase.compute import stats
from alignbase.ingest.brain.meshes import MeshFiles
from alignbase.ingest.brain.templates import template_files
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.cortex import Cortex, Hemisphere
from alignbase.labelled.crossnobis import Dissimilarity
from alignbase.labelled.grids import Grid
from alignbase.labelled.spaces import Space

ITEMS, RADIUS = [f"{item:02d}" for item in range(92)], 8
PATCH_MM = 10
GRID = Grid((60, 60, 60), np.diag([3, 3, 3, 1]), space=0)
_RNG = np.random.default_rng(0)
MODEL = RDMs(ITEMS, list("abcdefghijklm"), np.array([pdist(x) for x in _RNG.normal(size=(13, 92, 20))]))


def brain(n_voxels: int, runs: int = 1) -> xr.DataArray:
    """A ball of voxels."""
    places = GRID.places(np.arange(60**3))
    inside = np.sort(np.linalg.norm(places - 88.7, axis=0).argsort()[:n_voxels])
    coords = {"channel": inside}
    coords |= {"item": ("trial", ITEMS * runs), "run": ("trial", np.arange(runs).repeat(92).astype(str))}
    return xr.DataArray(_RNG.standard_normal((92 * runs, n_voxels), np.float32), coords, ("trial", "channel"))


def ours(
    array: xr.DataArray, distance: str, permutations: int = 0, space: Space = GRID, radius: float = RADIUS
) -> tuple[float, np.ndarray]:
    target, start = Embeddings(ITEMS, ["1"], [array], "participant"), time.perf_counter()
    design = stats.Design.of(target, stats.Resampling(permutations, 0, 0))
    searchlight = stats.Searchlight(space, radius, Dissimilarity(distance))
    (found,) = stats.searchlight_maps([MODEL], [], target, searchlight, design)
    return time.perf_counter() - start, found["map"]["rho"].to_numpy().reshape(13, -1)


def peer() -> bool:
    from rsatoolbox import rdm
    from rsatoolbox.util.searchlight import get_searchlight_RDMs

    array = brain(5000)
    seconds, scores = ours(array, "correlation")
    places = GRID.places(array["channel"].to_numpy()).T
    spheres = list(map(np.array, KDTree(places).query_ball_point(places, RADIUS)))
    start = time.perf_counter()
    rdms = get_searchlight_RDMs(
        array.to_numpy().astype(float), np.arange(len(places)), spheres, np.arange(92)
    )
    expected = rdm.compare(rdm.RDMs(MODEL.values), rdms, "spearman")
    theirs, gap = time.perf_counter() - start, np.abs(scores - expected).max()
    print(f"a sphere: {seconds / 5:.3f} ms; rsatoolbox's RDMs and one `compare`: {theirs / 5:.2f} ms")
    print(f"ratio: {theirs / seconds:.1f} (goal 10); scores differ by at most {gap:.0e}")
    return theirs >= 10 * seconds and gap < 1e-5


def whole_brain() -> bool:
    once, repeated = brain(50_000), brain(50_000, runs=8)
    cases = {
        "correlation": ours(once, "correlation")[0],
        "crossnobis over 8 runs": ours(repeated, "crossnobis")[0],
    }
    for name, seconds in cases.items():
        print(f"50,000 spheres, {name}: {seconds:.1f} s (goal 60)", flush=True)
    print(f"correlation with 1,000 permutations: {ours(once, 'correlation', 1000)[0]:.1f} s")
    return max(cases.values()) < 60 and fits_in(2)


def fits_in(gigabytes: float) -> bool:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"peak memory: {peak:.2f} GB (goal {gigabytes:g})")
    return peak < gigabytes


def cortical(cortex: Cortex) -> xr.DataArray:
    names = [f"{side}:{vertex}" for side, size in cortex.sizes.items() for vertex in range(size)]
    values = _RNG.standard_normal((92, len(names)), np.float32)
    return xr.DataArray(values, {"channel": names, "item": ("trial", ITEMS)}, ("trial", "channel"))


def surface() -> bool:
    """mne-rsa gets the patches ready-made. Its time is for every tenth of them, multiplied by 10."""
    import mne_rsa

    cortex = MeshFiles(template_files("fsaverage5", offline=True)).cortex
    array = cortical(cortex)
    seconds, scores = ours(array, "correlation", space=cortex, radius=PATCH_MM)
    every = np.arange(cortex.n_vertices)
    patches = mne_rsa.searchlight(
        array.shape, spatial_radius=cortex.neighbours_among(every)(every[::10], PATCH_MM)
    )
    start = time.perf_counter()
    expected = mne_rsa.rsa_array(array.to_numpy(), list(MODEL.values), patches, n_jobs=2)
    theirs = 10 * (time.perf_counter() - start)
    gap = np.abs(scores[:, ::10] - expected).max()
    print(f"fsaverage5: {seconds:.1f} s; mne-rsa with 2 jobs: {theirs:.0f} s")
    print(f"ratio: {theirs / seconds:.0f} (goal 10); scores differ by at most {gap:.0e}")
    return theirs >= 10 * seconds and gap < 1e-5


def subdivided(hemisphere: Hemisphere) -> Hemisphere:
    """Split each face in four, as each size of fsaverage splits those of the one before."""
    faces = hemisphere.faces
    sides = np.sort(np.stack([faces, np.roll(faces, -1, axis=1)], axis=2).reshape(-1, 2))
    edges, numbers = np.unique(sides, axis=0, return_inverse=True)
    middles = len(hemisphere.coordinates) + numbers.reshape(-1, 3)
    corners = np.stack([faces, middles, np.roll(middles, 1, axis=1)], axis=2).reshape(-1, 3)
    coordinates = np.vstack([hemisphere.coordinates, hemisphere.coordinates[edges].mean(axis=1)])
    return Hemisphere(coordinates, np.vstack([corners, middles]))


def full_surface() -> bool:
    """fsaverage5, subdivided twice, has fsaverage's 327,684 vertices and needs no download."""
    coarse = MeshFiles(template_files("fsaverage5", offline=True)).cortex
    cortex = Cortex.of({side: subdivided(subdivided(own)) for side, own in coarse.hemispheres.items()})
    seconds, _ = ours(cortical(cortex), "correlation", 10, cortex, PATCH_MM)
    print(f"{cortex.n_vertices:,} vertices: {seconds:.0f} s")
    return fits_in(4)


def main() -> int:
    ours(brain(100), "correlation", 10)  # Numba's one-off compilation
    parts = {"brain": whole_brain, "peer": peer, "surface": surface, "fsaverage": full_surface}
    met = [parts[name]() for name in sys.argv[1:] or parts]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
