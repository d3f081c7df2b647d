"""The user's own torch.nn.Module, from a file or from Python, on pictures, texts or sounds."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL.Image import Image

from alignbase.compute.models.base import Batch, Encoder, Layers
from alignbase.compute.models.feature_axes import Axes, FeatureAxes
from alignbase.compute.models.loading import Loader, needs_trust, with_seed
from alignbase.compute.models.pictures import Inputs, PictureEncoder, check_repeatable
from alignbase.compute.models.pinned_model import is_lone_word
from alignbase.compute.models.speech import SoundEncoder
from alignbase.errors import ModelError
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.items import Stimulus

_ONLY = ""  # the name of an input that is passed by position
_MASK = "attention_mask"


class _ModuleEncoder(Encoder):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        given = dict(self.model.objects)
        self._check_code: Callable[[], None] = lambda: None
        if self.model.code:
            if not loader.trust:
                raise needs_trust(self.model.id)
            functions, self._check_code = loader.resources.enter_context(self.model.code.imported())
            given |= functions
        if isinstance(given["module"], torch.nn.Module):
            network, own = _copy(given["module"]), None
        else:
            network, own = self._make(given["module"], self.model.seed if self.settings.untrained else 0)
        self._check_code()
        self.preprocess = (
            _imagenet() if self.settings.preprocess == "imagenet" else given.get("preprocess", own)
        )
        if self.preprocess is None and self.model.family != "speech":
            raise ModelError(
                f"{self.model.id} needs the preprocessing that it was trained with. Name a function of one "
                'stimulus as `preprocess`, or for ImageNet\'s usual one set preprocess = "imagenet".'
            )
        if self.model.state_file:
            loader.fill(network, self.model.state_file)
        elif self.settings.untrained:
            self._check_is_random(network, given["module"])
        elif "module" not in self.model.objects and any(True for _ in network.parameters()):
            raise ModelError(
                f"{self.model.id} needs `weights`, or else untrained = true. Weights that its code loads "
                "would not be on record: save them with torch.save(model.state_dict(), FILE)."
            )
        self.network = loader.placed(network, blocks_by_default=True, is_own=True)

    def encode(self, stimuli: Sequence[Stimulus], advance: Callable[[int], None]) -> Embeddings:
        embeddings = super().encode(stimuli, advance)
        self._check_code()
        return embeddings

    def inputs(self, stimulus: Any) -> Inputs:
        """Preprocess one stimulus into a batch. A dict has keyword arguments, with their batch axis."""
        prepared = self.preprocess(stimulus) if self.preprocess else stimulus
        if isinstance(prepared, Mapping):
            return {name: torch.as_tensor(value) for name, value in prepared.items()}
        return {_ONLY: torch.as_tensor(prepared)[None]}

    def call(self, inputs: Inputs) -> Layers:
        if _ONLY in inputs:
            self.network(inputs[_ONLY])
        else:
            self.network(**inputs)
        return {}

    def _make(self, make: Callable[..., Any], seed: int) -> tuple[torch.nn.Module, Any]:
        with with_seed(seed):
            made = make(**self.settings.arguments or {})
        network, preprocess = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
        if not isinstance(network, torch.nn.Module):
            raise ModelError(f"{self.model.id} gives a {type(network).__name__}, not a torch.nn.Module.")
        return network, preprocess

    def _check_is_random(self, network: torch.nn.Module, make: Any) -> None:
        if isinstance(make, torch.nn.Module):
            again = other = network
        else:
            again, other = (self._make(make, self.model.seed + step)[0] for step in (0, 1))
        same = zip(network.parameters(), again.parameters(), strict=True)
        if any(torch.nn.parameter.is_lazy(a) or not torch.equal(a, b) for a, b in same):
            raise ModelError(
                f"{self.model.id} has other weights each time under one seed. Initialise them from the "
                "global random state of PyTorch or NumPy, and give lazy modules their sizes."
            )
        pairs = [x for x in zip(network.parameters(), other.parameters(), strict=True) if x[0].ndim > 1]
        if 2 * sum(a.numel() for a, b in pairs if torch.equal(a, b)) >= sum(a.numel() for a, _ in pairs):
            raise ModelError(
                f"{self.model.id} has the same weights under every seed, so it cannot be made `untrained`. "
                "Give a class or function that loads no weights and sets no seed."
            )


class PictureModuleEncoder(_ModuleEncoder, PictureEncoder):
    def prepare(self, image: Image) -> Inputs:
        return self.inputs(image)

    def forward(self, inputs: Inputs) -> Layers:
        return self.call(inputs)


class SoundModuleEncoder(_ModuleEncoder, SoundEncoder):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        if self.settings.sample_rate is None:
            raise ModelError(
                f"{self.model.id} needs the `sample_rate` that it was trained with, such as 16000."
            )
        self.sample_rate = self.settings.sample_rate

    def forward(self, samples: np.ndarray) -> Layers:
        return self.call(self.loader.to_device(self.inputs(torch.from_numpy(samples.copy()))))


class TextModuleEncoder(_ModuleEncoder):
    """Runs one text at a time, so that no other text's length can change a vector."""

    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        for module in self.network.modules():
            if isinstance(module, torch.nn.RNNBase | torch.nn.MultiheadAttention) and not module.batch_first:
                module.register_forward_pre_hook(_refuse_swapped_axes)
        self._feature_axes: dict[str, Axes] = {}

    def call(self, inputs: Inputs) -> Layers:
        """A network that finds its own padding need not take the mask, which then serves the pooling."""
        arguments = inspect.signature(self.network.forward).parameters
        if _MASK in arguments or any(
            argument.kind is argument.VAR_KEYWORD for argument in arguments.values()
        ):
            return super().call(inputs)
        return super().call({name: value for name, value in inputs.items() if name != _MASK})

    def batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        for stimulus in (each for each in stimuli if not is_lone_word(each)):
            raise ModelError(
                f"Item {stimulus.item!r}: {self.model.id} does not say which tokens are a word's, so it "
                "reads whole texts only. Keep it from this input with `inputs`."
            )
        axes = self._token_axes(str(stimuli[0].text))
        for index, stimulus in enumerate(stimuli):
            inputs = self.loader.to_device(self.inputs(stimulus.text))
            pool = partial(self._pool, axes, inputs.get(_MASK))
            yield [index], self.hooks.run(partial(self.call, inputs), pool)

    def _states(self, text: str) -> Layers:
        return self.hooks.run(partial(self.call, self.loader.to_device(self.inputs(text))))

    def _token_axes(self, text: str) -> dict[str, int]:
        """Find each layer's axis that grows with the text: convolutions have it last, transformers not."""
        short = long = self._states(text)
        with FeatureAxes(self.network) as followed:
            again = self._states(text)
        check_repeatable(short, again)
        self._feature_axes = {name: followed.of(states) for name, states in again.items()}
        with suppress(KeyError, ValueError):  # a vocabulary of single words has no such entry
            long = self._states(f"{text} {text} {text}")
        return {
            name: axis
            for name, states in short.items()
            for axis, (before, after) in enumerate(zip(states.shape, long[name].shape, strict=True))
            if before != after
        }

    def _pool(
        self, axes: Mapping[str, int], mask: torch.Tensor | None, name: str, states: torch.Tensor
    ) -> torch.Tensor:
        length = None if mask is None else mask.numel()
        if name not in axes and states.squeeze().ndim < 2:
            return states.float().reshape(1, -1)
        as_long = [axis for axis in range(-states.ndim, 0) if states.shape[axis] == length]
        if len(as_long) > 1:
            as_long = [axis for axis in as_long if axis not in self._feature_axes.get(name, ())]
        if name not in axes and len(as_long) != 1:
            raise ModelError(
                f"Layer {name!r} has the same size for every text, so its tokens cannot be told from its "
                "padding. Give an `attention_mask`, do not pad, or leave it out of `layers`."
            )
        axis = axes[name] if name in axes else as_long[0]
        tokens = states.float().movedim(axis, 0).reshape(states.shape[axis], -1)
        if mask is not None and len(tokens) == length:
            tokens = tokens[mask.reshape(-1).bool()]
        chosen = {"first": tokens[:1], "last": tokens[-1:]}.get(self.settings.pooling or "", tokens)
        return chosen.mean(dim=0, keepdim=True)


def _refuse_swapped_axes(module: torch.nn.Module, inputs: tuple[Any, ...]) -> None:
    if inputs and torch.is_tensor(inputs[0]) and inputs[0].ndim == 3 and inputs[0].shape[1] > 1:
        raise ModelError(
            f"The network's {type(module).__name__} takes the tokens first, and would read each as a text of "
            "its own. Let `preprocess` give a dict, with a tensor of tokens × 1 under the argument's name."
        )


def _copy(network: torch.nn.Module) -> torch.nn.Module:
    """Copy a network, with any activation that it kept from a pass, which `deepcopy` alone refuses."""
    kept = (x for module in network.modules() for x in vars(module).values() if torch.is_tensor(x))
    with torch.no_grad():
        return copy.deepcopy(network, {id(x): x.detach().clone() for x in kept if not x.is_leaf})


def _imagenet() -> Any:
    from torchvision.models import ResNet50_Weights

    return ResNet50_Weights.IMAGENET1K_V1.transforms()
