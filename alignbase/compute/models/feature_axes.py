"""Which axis of a tensor has the features, followed through one pass of a network.

A shape does not say: 4 × 48 × 7 × 7 may be windows with 48 channels, or a map of 7. But a convolution, a
linear layer or a normalisation knows its own axis of channels, and every other operation moves that or
leaves it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

Axes = frozenset[int]
"""Counted from the end, so -1 is the last. Attention splits the features over two, of which one is heads."""

_MOST_CLASS_TOKENS = 16
_LAST: Axes = frozenset({-1})
_NONE: Axes = frozenset()
_CHANNELS_SECOND = (
    *("conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"),
    *("batch_norm", "group_norm", "instance_norm", "pixel_shuffle", "pixel_unshuffle"),
    "_convolution",  # as traced networks have them
)
_FEATURES_LAST = ("embedding", "multi_head_attention_forward", "lstm", "gru", "rnn_tanh", "rnn_relu")
_RESHAPES = ("reshape", "reshape_as", "flatten", "unflatten", "view", "view_as")


class FeatureAxes(TorchFunctionMode):
    """Within this context, notes the features' axes of every tensor that is computed."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self._axes = WeakIdKeyDictionary()
        self._axes_by_shape: dict[torch.Size, Axes] = {}
        self._class_tokens: dict[int, tuple[int, int]] = {}  # by the length of their sequence
        self._scripted = _ScriptedOperations(self._note)
        self._has_script = any(isinstance(module, torch.jit.ScriptModule) for module in network.modules())

    def __enter__(self) -> Any:
        if self._has_script:
            self._scripted.__enter__()
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        if self._has_script:
            self._scripted.__exit__(*error)

    def of(self, tensor: torch.Tensor) -> Axes:
        """Return the axes, or none if they are unknown."""
        if tensor in self._axes:
            return self._axes[tensor]
        # NumPy and scripted functions are not seen, so their results go by the tensors of that shape.
        return self._axes_by_shape.get(tensor.shape, _NONE) if tensor.ndim > 2 else _NONE

    def class_tokens_of(self, tokens: torch.Tensor) -> tuple[int, int]:
        """Return how many class and register tokens were joined before the patches, and how many after."""
        length = math.prod(
            tokens.shape[axis] for axis in range(-tokens.ndim, 0) if axis not in self.of(tokens)
        )
        return self._class_tokens.get(length, (0, 0))

    def mark_pixels(self, pixels: torch.Tensor) -> None:
        """Take the colours of pictures × colours × rows × columns as features."""
        if pixels.ndim == 4 and pixels.shape[1] in (1, 3):
            self._axes[pixels] = frozenset({-3})

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if isinstance(func, torch._ops.OpOverload):
            name = func.overloadpacket.__name__
        else:
            name = "im2col" if func is torch.nn.functional.unfold else getattr(func, "__name__", "")
        with self._scripted.paused():
            result = func(*args, **kwargs)
            self._note(name, [*args, *kwargs.values()], args[0] if name == "__setitem__" else result)
        return result

    def _note(self, name: str, arguments: Sequence[Any], result: Any) -> None:
        inputs = list(tensors_in(arguments))
        for output in tensors_in([result]) if inputs else ():
            if name == "einsum" and isinstance(arguments[0], str) and "->" in arguments[0]:
                axes = self._follow_letters(arguments[0], inputs, output)
            else:
                axes = self._follow(name, inputs, output)
            if axes:
                self._axes[output] = axes
                self._axes_by_shape[output.shape] = axes | self._axes_by_shape.get(output.shape, _NONE)
                if name in ("cat", "concat", "concatenate"):
                    self._note_class_tokens(inputs, output)

    def _follow_letters(self, equation: str, operands: list[torch.Tensor], output: torch.Tensor) -> Axes:
        """Features that `einsum` sums over give way to the axes that only its weights have."""
        given, _, taken = equation.replace(" ", "").partition("->")
        features: set[str] = set()
        of_states: set[str] = set()
        for letters, operand in zip(given.split(","), operands, strict=True):
            if axes := self.of(operand):
                of_states.update(letters)
                features.update(_spelt_out(letters, operand)[axis] for axis in axes)
        letters = _spelt_out(taken, output)
        kept = features.intersection(letters) or (set(letters) - of_states if of_states else ())
        return frozenset(axis for axis in range(-output.ndim, 0) if letters[axis] in kept)

    def _follow(self, name: str, inputs: list[torch.Tensor], output: torch.Tensor) -> Axes:
        first = inputs[0]
        if name in _CHANNELS_SECOND:
            # A one-dimensional convolution may mix tokens instead, as a linear layer may.
            return frozenset({1 - output.ndim}) | (self.of(first) if output.ndim == 3 else _NONE)
        if name == "im2col":  # cuts patches, and so differs from a tensor's own `unfold`
            return frozenset({-2})
        if name in _FEATURES_LAST or (name in ("layer_norm", "rms_norm") and inputs[-1].ndim == 1):
            return _LAST
        if name == "linear" or (name == "matmul" and inputs[-1].ndim == 2):
            # One that mixes tokens, as in MLP-Mixer, leaves two axes that could be the features.
            return self.of(first) | _LAST
        if name in _RESHAPES:
            return _overlapping(first, self.of(first), output, _row_major_strides)
        if output is not first and _shares_memory(first, output):
            return _overlapping(first, self.of(first), output, torch.Tensor.stride)
        known = [tensor for tensor in inputs if self.of(tensor)]
        alike = [tensor for tensor in known if tensor.ndim == output.ndim]
        if alike and name != "einsum":
            # The operand that is most like the result decides, and of those the least doubtful one.
            ranks = [(_equal_sizes(tensor, output), -len(self.of(tensor))) for tensor in alike]
            highest = max(ranks)
            best = [tensor for tensor, rank in zip(alike, ranks, strict=True) if rank == highest]
            return _NONE.union(*map(self.of, best))
        # An operation that adds or removes axes, as `stack` and `mean` do, keeps the number of features.
        sizes = {tensor.shape[axis] for tensor in known for axis in self.of(tensor)}
        return frozenset(axis for axis in range(-output.ndim, 0) if output.shape[axis] in sizes)

    def _note_class_tokens(self, parts: list[torch.Tensor], joined: torch.Tensor) -> None:
        if joined.ndim != 3 or any(part.ndim != 3 for part in parts):
            return
        axis = next((axis for axis in (-3, -2, -1) if parts[0].shape[axis] < joined.shape[axis]), None)
        if axis is None or axis in self.of(joined):
            return
        lengths = [part.shape[axis] for part in parts]
        # The last of the longest, since a class token may be as long as a single patch.
        patches = max(range(len(lengths)), key=lambda index: (lengths[index], index))
        before = sum(lengths[:patches])
        after = sum(lengths[patches + 1 :])
        if before <= _MOST_CLASS_TOKENS:
            self._class_tokens.setdefault(joined.shape[axis], (before, after))


class _ScriptedOperations(TorchDispatchMode):
    """TorchScript calls no Python function, but its operations too pass through the dispatcher."""

    def __init__(self, note: Callable[[str, Sequence[Any], Any], None]) -> None:
        super().__init__()
        self._note = note
        self._is_paused = False

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if not self._is_paused:
            self._note(func.overloadpacket.__name__, args, result)
        return result


def _spelt_out(letters: str, tensor: torch.Tensor) -> str:
    """Give `einsum`'s letters a dot for each axis that their ellipsis stands for."""
    return letters.replace("...", "." * (tensor.ndim - len(letters) + 3))


def tensors_in(values: Sequence[Any]) -> Iterator[torch.Tensor]:
    """Yield the tensors among an operation's arguments or results."""
    for value in values:
        if torch.is_tensor(value):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def _shares_memory(one: torch.Tensor, other: torch.Tensor) -> bool:
    if one.layout != torch.strided or other.layout != torch.strided:
        return False
    return one.untyped_storage().data_ptr() == other.untyped_storage().data_ptr()


def _equal_sizes(one: torch.Tensor, other: torch.Tensor) -> int:
    return sum(a == b for a, b in zip(one.shape, other.shape, strict=True))


def _row_major_strides(tensor: torch.Tensor) -> Sequence[int]:
    return [math.prod(tensor.shape[axis + 1 :]) for axis in range(tensor.ndim)]


def _overlapping(
    source: torch.Tensor, axes: Axes, view: torch.Tensor, strides: Callable[[torch.Tensor], Sequence[int]]
) -> Axes:
    """Return the axes of a view that step through the same values as the given axes of its source."""

    def reach(tensor: torch.Tensor, axis: int) -> range:
        step = strides(tensor)[axis]
        return range(step, step * (tensor.shape[axis] - 1) + 1) if step else range(0)

    def overlap(one: range, other: range) -> bool:
        return max(one.start, other.start) < min(one.stop, other.stop)

    features = [reach(source, axis) for axis in axes]
    return frozenset(
        axis for axis in range(-view.ndim, 0) if any(overlap(reach(view, axis), own) for own in features)
    )
