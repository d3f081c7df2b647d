"""Pooling a layer over a picture's positions, which are all its axes but the batch and the features."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import torch

from alignbase.compute.models.feature_axes import Axes, FeatureAxes
from alignbase.compute.models.hooks import Reduce
from alignbase.errors import ModelError
from alignbase.ingest.study.model_settings import grid_size

PIXELS = "pixel_values"


class NotBatchFirstError(ModelError):
    pass


@dataclass(frozen=True)
class _Pictures:
    """A batch: how many pictures, their height and width if known, and which of their patches are real."""

    count: int
    size: tuple[int, ...] | None
    mask: torch.Tensor | None


class PicturePooling:
    """One vector a picture: by default the mean over all tokens, or over a feature map's positions.

    It learns each layer's axis of features from a `trial`, which must come first.
    """

    def __init__(self, pooling: str | None, network: torch.nn.Module) -> None:
        self.pooling = pooling
        self.grid = grid_size(pooling)
        self.has_had_trial = False
        self._network = network
        self._followed: FeatureAxes | None = None
        self._axes: dict[str, Axes] = {}
        self._class_tokens: dict[str, tuple[int, int]] = {}
        self._with_positions: set[str] = set()
        self._poolable: set[str] = set()
        # Hiera keeps its tokens in the order in which it will merge them.
        self._is_row_by_row = not any(
            type(x).__name__ in ("Hiera", "HieraEncoder") for x in network.modules()
        )

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Learn from the pass over one picture that is made in this context. Its vectors mean nothing."""
        self._followed = FeatureAxes(self._network)
        try:
            with torch.compiler.set_stance("force_eager"), self._followed:
                yield
        finally:
            self._followed = None
        self.has_had_trial = True

    def dispensable_layers(self) -> set[str]:
        """Return the layers to which the pooling does not apply, provided that it applies to some others."""
        return self._with_positions - self._poolable if self._with_positions & self._poolable else set()

    def of(self, inputs: Mapping[str, torch.Tensor]) -> Reduce:
        """Return what pools each layer of a pass over these inputs."""
        pixels = inputs.get(PIXELS, next(iter(inputs.values())))
        pictures = _Pictures(
            count=len(pixels) if pixels.ndim > 2 else 1,  # Qwen's pixels are one picture's patches
            size=_picture_size(pixels),
            mask=inputs.get("pixel_attention_mask"),
        )
        if self._followed is None:
            return partial(self._pool, pictures)
        self._followed.mark_pixels(pixels)
        return partial(self._learn, self._followed, pictures)

    def _learn(
        self, followed: FeatureAxes, pictures: _Pictures, name: str, states: torch.Tensor
    ) -> torch.Tensor:
        self._axes[name] = followed.of(states)
        self._class_tokens[name] = followed.class_tokens_of(states)
        if states.squeeze().ndim > 1:
            self._with_positions.add(name)
        with suppress(ModelError):
            self._pool(pictures, name, states)
            self._poolable.add(name)
        return torch.empty(1, 1)

    def _pool(self, pictures: _Pictures, name: str, states: torch.Tensor) -> torch.Tensor:
        is_batch_first = states.ndim > 1 and len(states) == pictures.count
        if not is_batch_first and pictures.count > 1:
            raise NotBatchFirstError(f"Layer {name!r} has no row for each stimulus. Set batch_size = 1.")
        states = states.float() if is_batch_first else states.float()[None]
        if states[0].squeeze().ndim < 2:
            return states.reshape(pictures.count, -1)
        axes = [axis for axis in self._axes.get(name, ()) if axis > -states.ndim]
        is_masked = pictures.mask is not None and states.shape[:2] == pictures.mask.shape
        if is_masked and (self.pooling == "flatten" or self.grid):
            raise ModelError("This model keeps each picture's shape, so their patches do not correspond.")
        if self.pooling == "flatten":
            is_map = is_batch_first and states.ndim == 4 and len(axes) == 1
            return (states.movedim(axes[0], 1) if is_map else states).flatten(1)
        if len(axes) != 1:
            raise ModelError(
                f"Layer {name!r} has no single axis of features, so it cannot be averaged over positions. "
                'Leave it out of `layers`, or set pooling = "flatten".'
            )
        states = states.movedim(axes[0], -1)
        if self.grid:
            maps = self._maps(pictures, name, states, is_batch_first)
            cells = [min(self.grid, side) for side in maps.shape[2:]]
            # Not every GPU pools onto a grid that does not divide the map.
            return torch.nn.functional.adaptive_avg_pool2d(maps.cpu(), cells).flatten(1)
        if self.pooling in ("first", "last"):
            return self._one_token(pictures, name, states)
        if is_masked and pictures.mask is not None:
            return (states * pictures.mask[..., None]).sum(dim=1) / pictures.mask.sum(dim=1, keepdim=True)
        return states.mean(dim=tuple(range(1, states.ndim - 1)))

    def _one_token(self, pictures: _Pictures, name: str, states: torch.Tensor) -> torch.Tensor:
        tokens = _sequence(states)
        if tokens is not None and pictures.mask is None:
            if self.pooling == "last":
                return tokens[:, -1]
            if self._class_tokens[name][0]:
                return tokens[:, 0]
        kind = "class token to come first" if self.pooling == "first" else "last token"
        raise ModelError(f'Layer {name!r} has no {kind} for a picture. Set pooling = "all".')

    def _maps(self, pictures: _Pictures, name: str, states: torch.Tensor, is_whole: bool) -> torch.Tensor:
        """Lay out states whose features come last as pictures × features × rows × columns."""
        height, width = pictures.size or (1, 1)
        # Two axes may also be windows and their tokens, as in NesT, which lack the picture's proportions.
        if is_whole and states.ndim == 4 and 1 / 2 <= states.shape[1] / states.shape[2] * width / height <= 2:
            return states.movedim(-1, 1)
        remedy = 'Leave it out of `layers`, or set pooling = "all" or "flatten".'
        tokens = _sequence(states)
        if tokens is None or not self._is_row_by_row:
            raise ModelError(f"Layer {name!r} is cut into windows, so it has no grid. {remedy}")
        before, after = self._class_tokens[name]
        patches = tokens[:, before : tokens.shape[1] - after]
        side = math.isqrt(patches.shape[1])
        if pictures.size is None or height != width or side**2 != patches.shape[1]:
            raise ModelError(
                f"The {tokens.shape[1]} tokens of layer {name!r} are no square of patches, so they have no "
                f"grid. {remedy}"
            )
        return patches.transpose(1, 2).unflatten(2, (side, side))


def _picture_size(pixels: torch.Tensor) -> tuple[int, ...] | None:
    if pixels.ndim != 4:
        return None
    return tuple(
        pixels.shape[1:3] if pixels.shape[-1] in (1, 3) and pixels.shape[1] > 3 else pixels.shape[2:]
    )


def _sequence(states: torch.Tensor) -> torch.Tensor | None:
    """Return pictures × tokens × features, if the positions lie along a single axis."""
    if sum(size > 1 for size in states.shape[1:-1]) > 1:
        return None
    return states.flatten(1, -2)
