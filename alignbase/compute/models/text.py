"""Running tokenised texts through a network, in batches that cannot change a text's vectors."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import torch

from alignbase.compute.models.base import Batch, Layers
from alignbase.compute.models.loading import Loader
from alignbase.compute.models.tokens import Tokens
from alignbase.errors import ModelError

TOKENS_PER_BATCH = 1024


class TextRunner:
    """Pools every layer of `forward`, which takes a texts × tokens matrix of ids.

    Nothing relies on a model's handling of padding. Texts share a batch only if they are equally long,
    unless the network is causal, where no token can see what follows it.
    """

    def __init__(
        self, loader: Loader, forward: Callable[[torch.Tensor], Layers], may_cut: bool = True
    ) -> None:
        self.loader = loader
        self.forward = forward
        self.may_cut = may_cut

    def batches(self, texts: Sequence[Tokens]) -> Iterator[Batch]:
        if self.loader.hooks.modules and texts:  # With as many texts as tokens, swapped axes would pass.
            longest = max(texts, key=lambda text: len(text.ids))
            pool(self.run([longest.ids]), [longest.pooled], len(longest.ids))
        causal = self.may_cut and self.is_causal
        ids = [text.ids[: text.pooled[-1] + 1] if causal else text.ids for text in texts]
        size = self.loader.model.settings.batch_size
        for batch in length_batches([len(row) for row in ids], size, mixed=causal):
            width = len(ids[batch[-1]])
            rows = [ids[index] + ids[index][-1:] * (width - len(ids[index])) for index in batch]
            yield batch, pool(self.run(rows), [texts[index].pooled for index in batch], width)

    @cached_property
    def is_causal(self) -> bool:
        """Tried, not looked up: some checkpoints turn a decoder's architecture into a two-way encoder."""
        one, other = self.run([[10, 11, 12, 13, 14, 15]]), self.run([[10, 16, 17, 18, 19, 20]])
        return all(torch.equal(one[name][:, 0], other[name][:, 0]) for name in one)

    def run(self, rows: list[list[int]]) -> Layers:
        return self.loader.hooks.run(lambda: self.forward(torch.tensor(rows, device=self.loader.device)))


def length_batches(lengths: Sequence[int], size: int | None, *, mixed: bool = False) -> Iterator[list[int]]:
    """Positions in batches, shortest first. A batch has one length, or if `mixed` little to pad."""
    batch: list[int] = []
    tokens = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded = (len(batch) + 1) * lengths[index]
        full = len(batch) >= size if size else padded > TOKENS_PER_BATCH
        padding = padded - tokens - lengths[index]
        if batch and (full or padding > (TOKENS_PER_BATCH // 16 if mixed else 0)):
            yield batch
            batch, tokens = [], 0
        batch.append(index)
        tokens += lengths[index]
    if batch:
        yield batch


def pool(layers: Layers, positions: Sequence[Sequence[int]], width: int) -> Layers:
    """The float32 mean over each text's own positions. `width` is the number of input tokens."""
    longest = max(map(len, positions))
    columns = torch.tensor([[*row, *[row[0]] * (longest - len(row))] for row in positions])
    counts = torch.tensor([len(row) for row in positions])[:, None]
    counted = (torch.arange(longest) < counts)[..., None]
    pooled = {}
    for name, states in layers.items():
        if states.shape[:-1] != (len(positions), width):
            raise ModelError(
                f"The model's layer {name!r} does not have one state for each token, so a word cannot be "
                "found in it. Leave it out of `layers`, or compute its vectors elsewhere for `embeddings`."
            )
        chosen = states[torch.arange(len(positions))[:, None], columns].float().cpu()
        pooled[name] = (chosen * counted).sum(dim=1) / counts
    return pooled
