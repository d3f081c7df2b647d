"""Checkpoints into memory, safely, with failures that name their remedy."""

import gc
import json
import os
import random
import re
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch
from weakref import WeakSet

import numpy as np
import torch
import transformers

from alignbase.compute.models import checkpoints
from alignbase.compute.models.checkpoints import Checkpoint
from alignbase.compute.models.devices import choose_device
from alignbase.compute.models.hooks import Hooks
from alignbase.compute.models.memory import memory_limit
from alignbase.compute.models.onednn import use_onednn
from alignbase.compute.models.pinned_model import PinnedModel
from alignbase.compute.models.state_dicts import load_state
from alignbase.compute.models.untrained import open_residual_branches
from alignbase.errors import AlignbaseError, ModelError, listing

TRUST_FLAG = "--trust-model-code"
IN_MEMORY: WeakSet[Any] = WeakSet()
_CASTS = {"float32": "float", "float16": "half", "bfloat16": "bfloat16"}
_LESS_MEMORY = 'Set dtype = "bfloat16", quantize = "nf4", a smaller batch_size or device_map = "auto"'
# A config can name an attention kernel on the hub, which is code, or pass trust on to a part of the model.
_CODE_IN_CONFIG = re.compile(r'_implementation\w*": ("[^"]*|\{[^}]*)/|"trust_remote_code": (?!false)')


class Loader:
    """Loads the parts of one model onto one device. `resources` are held until it is done with."""

    def __init__(self, model: PinnedModel, device: str, trust: bool, resources: ExitStack) -> None:
        self.model, self.resources = model, resources
        self.hooks = Hooks(model.settings.layers, partly=model.has_joint_space)
        self.trust = trust
        self.device = choose_device(device)
        self.dtype = getattr(torch, model.dtype)
        self.missing: list[str] = []
        if model.quantize and find_spec("bitsandbytes") is None:
            raise ModelError(
                f"{model.id} is set to 4-bit weights, which need a package. Run: pip install bitsandbytes. "
                'Or set quantize = "none".'
            )

    @cached_property
    def _files(self) -> tuple[Path, list[str]]:
        return self.download(self.model.weights, self.model.weight_formats)

    @property
    def folder(self) -> Path:
        return self._files[0]

    @property
    def weight_files(self) -> list[str]:
        return self._files[1]

    def seeded(self, make: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Call what makes a network, under the model's seed."""
        with with_seed(self.model.seed):
            return make(*arguments, **keywords)

    def fill(self, network: Any, file: Path) -> None:
        """Load a state dict. Weights that it lacks are an error once a chosen layer needs them."""
        if missing := load_state(network, file, self.model.settings.weights_key):
            self.hooks.missing = missing
            self._poison(network, missing.names)  # for what passes through TorchScript or NumPy

    def placed(self, network: Any, blocks_by_default: bool = False, is_own: bool = False) -> Any:
        """The model's network on its device, watched and in evaluation mode. The user's own is not tuned."""
        if self.model.settings.untrained:
            self.seeded(open_residual_branches, network)
        for module in network.modules():
            if isinstance(module, torch.nn.TransformerEncoder):
                module.use_nested_tensor = False  # or its layers give padded texts as ragged tensors
        # Unlike `to`, these casts leave complex buffers whole.
        getattr(network.to(self.device), _CASTS[self.model.dtype])().eval()
        self.hooks.watch(network, blocks_by_default)
        IN_MEMORY.add(network)
        return network if is_own else use_onednn(network)

    def download(self, checkpoint: Checkpoint, formats: Sequence[str]) -> tuple[Path, list[str]]:
        """The folder with a checkpoint's files, and the names of its weights."""
        config, files = checkpoint.config(), checkpoint.files()
        weights = checkpoint.weight_files(files, formats)
        if formats and not weights:
            where = (
                "in its folder" if checkpoint.folder else "in the cache, and none could be had from the hub"
            )
            raise ModelError(f"{checkpoint.name} has no safetensors or PyTorch weights {where}.")
        is_main = checkpoint == self.model.weights
        if not self.trust:
            if _CODE_IN_CONFIG.search(json.dumps(config)):
                raise needs_trust(checkpoint.name)
            if weights and not (is_main and self.model.listed_weights):
                self.refuse_pickles(checkpoint, [*weights, config.get("transformers_weights") or weights[0]])
        if is_main:
            self._check_memory(checkpoint.sizes(weights), config)
        # Weights come last, so that a cache that has them has the rest.
        return checkpoint.fetch(checkpoints.small_files(files) + weights), weights

    def refuse_pickles(self, checkpoint: Checkpoint, weights: Sequence[str]) -> None:
        if not (
            self.trust or all(name.endswith((".safetensors", ".safetensors.index.json")) for name in weights)
        ):
            raise ModelError(
                f"The weights of {checkpoint.name} are a pickle, which can carry code. Convert them to "
                f"safetensors or, if you trust their source, pass {TRUST_FLAG}."
            )

    def network(self, auto_class: Any = None, checkpoint: Checkpoint | None = None, **overrides: Any) -> Any:
        """The model without its task head, in evaluation mode; or a helper model, in float32."""
        if checkpoint is None and self.model.settings.untrained:
            config = transformers.AutoConfig.from_pretrained(
                self.folder, trust_remote_code=self.trust, **overrides
            )
            make = (auto_class or transformers.AutoModel).from_config
            return self.placed(self.seeded(make, config, dtype=torch.float32, trust_remote_code=self.trust))
        options: dict[str, Any] = {"dtype": torch.float32}
        if checkpoint is None:
            folder, weights = self.folder, self.weight_files
            options = self._placement()
        else:
            folder, weights = self.download(checkpoint, checkpoints.TRANSFORMERS_WEIGHTS)
        network, report = (auto_class or transformers.AutoModel).from_pretrained(
            folder,
            use_safetensors=weights[0].endswith(".safetensors"),
            weights_only=True,
            use_kernels=False,  # on a GPU, the default swaps layers for code from the hub
            trust_remote_code=self.trust,
            output_loading_info=True,
            **options,
            **overrides,
        )
        missing = sorted(report["missing_keys"])
        if "attn_implementation" not in overrides and any("pooler." not in name for name in missing):
            # Fused attention turns NaN scores into zeros, which would hide a missing query or key.
            del network
            return self.network(auto_class, checkpoint, attn_implementation="eager", **overrides)
        self._poison(network, missing)
        if checkpoint is None:
            self.hooks.watch(network)
        IN_MEMORY.add(network)
        return use_onednn(network if "device_map" in options else network.to(self.device)).eval()

    def preprocessor(self, auto_class: Any, checkpoint: Checkpoint | None = None) -> Any:
        """A tokenizer or processor, from the model's own files unless `checkpoint` is given."""
        folder = checkpoint.fetch(checkpoints.small_files(checkpoint.files())) if checkpoint else self.folder
        return auto_class.from_pretrained(folder, trust_remote_code=self.trust)

    def tokenizer(self) -> Any:
        tokenizer = self.preprocessor(transformers.AutoTokenizer, self.model.tokenizer)
        # Where the files are missing, transformers makes up a vocabulary of special tokens.
        if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
            raise ModelError(f"{self.model.id} comes without a tokenizer. Name one under `tokenizer`.")
        return tokenizer

    def to_device(self, inputs: Any) -> dict[str, Any]:
        """A processor's tensors where the network expects them."""
        return {
            name: value.to(self.device, self.dtype if value.is_floating_point() else None)
            for name, value in inputs.items()
            if torch.is_tensor(value)
        }

    def check_finite(self, values: torch.Tensor) -> None:
        if all(map(torch.isfinite, torch.aminmax(values))):
            return
        if self.missing:
            raise self._missing_error(self.missing)
        remedy = "Its weights may be damaged" if self.model.dtype == "float32" else 'Set dtype = "float32"'
        raise ModelError(f"{self.model.id} gave values that are not finite in {self.model.dtype}. {remedy}.")

    def _placement(self) -> dict[str, Any]:
        options: dict[str, Any] = {"dtype": self.dtype}
        if self.model.quantize:
            options["device_map"] = {"": self.device}
            options["quantization_config"] = transformers.BitsAndBytesConfig(
                load_in_4bit=True,
                bnb_4bit_quant_type="nf4",
                bnb_4bit_use_double_quant=self.model.quantize == "nf4-double",
                bnb_4bit_compute_dtype=self.dtype,
            )
        if self.device.type != "cpu":
            options["device_map"] = self.model.settings.device_map or {"": self.device}
        return options

    def _poison(self, network: Any, missing: Sequence[str]) -> None:
        """Fill the weights that the checkpoint lacks with NaN.

        Unused ones, such as a pooler, are often absent. This way exactly those in use spoil the output.
        """
        tensors = network.state_dict(keep_vars=True) if missing else {}
        for name in missing:
            tensor = tensors[name]
            if tensor.is_floating_point() and not tensor.is_meta:
                tensor.data.fill_(torch.nan)
                self.missing.append(name)
            elif isinstance(tensor, torch.nn.Parameter):
                raise self._missing_error(missing)

    def _missing_error(self, names: Sequence[str]) -> ModelError:
        if self.hooks.missing:
            return self.hooks.missing.error("A chosen layer")
        return ModelError(
            f"The checkpoint of {self.model.id} lacks weights that are in use, so it would give random "
            f"vectors. Missing: {listing(names, 6)}. Check that config.json belongs to these weights."
        )

    def _check_memory(self, stored_bytes: int, config: dict[str, Any]) -> None:
        """Refuse weights that do not fit in memory, since the system would kill the whole run."""
        if self.device.type != "cpu" or self.model.quantize:
            return
        stored_size = 2 if "16" in str(config.get("dtype") or config.get("torch_dtype")) else 4
        needed, total = stored_bytes / stored_size * self.dtype.itemsize, memory_limit()
        if needed > total:
            raise ModelError(
                f"{self.model.id} needs about {needed / 1e9:.1f} GB in {self.model.dtype}, and this process "
                f'may use {total / 1e9:.1f} GB. Set dtype = "bfloat16" or quantize = "nf4", or use a GPU.'
            )


@contextmanager
def with_seed(seed: int) -> Iterator[None]:
    """Seed PyTorch, NumPy and Python, and then leave the caller's random states as they were."""
    states = np.random.get_state(), random.getstate()
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            np.random.seed(seed % 2**32)
            random.seed(seed)
            yield
    finally:
        np.random.set_state(states[0])
        random.setstate(states[1])


def needs_trust(name: str) -> ModelError:
    return ModelError(f"{name} runs code of its own. If you have read and trust it, pass {TRUST_FLAG}.")


@contextmanager
def explained(model: PinnedModel) -> Iterator[None]:
    """Turn whatever a model's libraries raise into a ModelError, so that other models can go on."""
    try:
        yield
    except AlignbaseError:
        raise
    except (Exception, SystemExit) as error:  # A training script's argparse exits.
        message = " ".join(str(error).split())
        if isinstance(error, MemoryError) or re.search(r"out of memory|allocate memory", message):
            raise ModelError(f"{model.id} ran out of memory. {_LESS_MEMORY}.") from error
        if model.code or model.objects:
            raise ModelError(
                f"{model.id} failed{_place(model, error)}: {type(error).__name__}: {message[:400]}"
            ) from error
        if "trust_remote_code" in message:
            raise needs_trust(model.id) from error
        if "ignore_mismatched_sizes" in message:
            message = "its weights do not have the shapes that its config.json gives"
        raise ModelError(
            f"{model.id} failed as a {model.family} model ({type(error).__name__}: {message[:400]}). "
            "Check its files and its `family`, or compute its vectors elsewhere and give them under "
            "`embeddings`."
        ) from error


def _place(model: PinnedModel, error: BaseException) -> str:
    """Name the innermost line of the user's own files that an error passed through."""
    own = [x for x in traceback.extract_tb(error.__traceback__) if Path(x.filename) in model.local_files]
    return f" in {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""


@contextmanager
def without_hub_kernels(model: PinnedModel) -> Iterator[None]:
    """Stop the kernels that some architectures and quantised weights fetch whatever `use_kernels` says."""
    from transformers.integrations import hub_kernels

    # The variable makes most of them use PyTorch's own operations. The rest have no switch.
    with (
        patch.dict(os.environ, USE_HUB_KERNELS="NO"),
        patch.object(hub_kernels, "get_kernel_hub", side_effect=needs_trust(model.id), create=True),
    ):
        yield


@contextmanager
def quiet() -> Iterator[None]:
    """Hide transformers' loading reports: what matters in them is raised as an error here."""
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def release_memory() -> None:
    """Free the networks that only reference cycles, or an error's traceback, still hold."""
    if IN_MEMORY:
        gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    elif torch.backends.mps.is_available():
        torch.mps.empty_cache()
