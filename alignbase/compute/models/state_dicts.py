"""Finding a network's weights in a checkpoint file, and loading them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path

import torch

from alignbase.compute.models.missing_weights import MissingWeights
from alignbase.compute.models.state_files import State, read_state_dicts
from alignbase.errors import ModelError, listing

# What DataParallel, torch.compile, FSDP and activation checkpointing put into the names of what they wrap.
_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.")
# What stands beside a network only to train it: heads, decoders, losses and queues.
_FOR_TRAINING = re.compile(
    r"(\w+_)?(heads?|projector|predictor|prototypes|classifier|decoder|criterion|loss|queue)(_\w+|\d+)?"
    r"|fc|mask_token|n_averaged"
)
_COUNTERS = re.compile(r"num_batches_tracked|position_ids|total_ops|total_params")


def load_state(network: torch.nn.Module, path: Path, key: str | None) -> MissingWeights | None:
    """Load the file's state dict, which a training run may have put under a key or behind a prefix.

    Returns what the file leaves unfilled, such as a head that it lacks or has in another shape.
    """
    wanted = network.state_dict(keep_vars=True)
    state = _choose(path.name, _candidates(read_state_dicts(path), wanted), key)
    misshapen = {
        name: f"{name} ({_shape(state[name])} for {_shape(own)})"
        for name, own in wanted.items()
        if name in state and not torch.nn.parameter.is_lazy(own) and state[name].shape != own.shape
    }
    fitting = {name: values for name, values in state.items() if name not in misshapen}
    outcome = network.load_state_dict(fitting, strict=False)
    loaded = wanted.keys() - outcome.missing_keys
    filled = {id(wanted[name]) for name in loaded}  # a tied weight is filled under either of its names
    unfilled = [name for name in outcome.missing_keys if id(wanted[name]) not in filled]
    # Any other surplus weight may have shaped the layers, as a register token or a further block would.
    surplus = [name for name in outcome.unexpected_keys if not _is_for_training(network, name)]
    problems = {
        "lacks": [name for name in unfilled if name not in misshapen],
        "has other shapes for": list(misshapen.values()),
        "has no place in it for": surplus,
    }
    causes = [f"{verb} {listing(names, 4)}" for verb, names in problems.items() if names]
    if not causes:
        return None
    misfit = f"{path.name} does not fit the network: it {', and '.join(causes)}."
    # Surplus weights beside loaded ones mean another architecture, as ResNet-34's would in ResNet-18.
    replaced = {_owner(network, name) for name in surplus}
    is_other_network = any(not part or name.startswith(f"{part}.") for part in replaced for name in loaded)
    if is_other_network or not loaded or any(torch.nn.parameter.is_lazy(wanted[name]) for name in unfilled):
        raise ModelError(
            f"{misfit} Give the network that was trained, or save the state dict without unused weights."
        )
    return MissingWeights(network, unfilled, replaced, misfit)


def _is_for_training(network: torch.nn.Module, name: str) -> bool:
    """Whether a surplus weight is known to play no part in any of the network's own modules."""
    if _COUNTERS.fullmatch(name.rpartition(".")[2]):
        return True
    return not _owner(network, name) and _FOR_TRAINING.fullmatch(name.partition(".")[0]) is not None


def _owner(network: torch.nn.Module, name: str) -> str:
    """Name the network's innermost module that a weight's name leads into, or "" for the whole."""
    return max(
        (part for part, _ in network.named_modules() if name.startswith(f"{part}.")), key=len, default=""
    )


def _choose(file: str, candidates: Mapping[str, State], key: str | None) -> State:
    places = list(candidates) if key is None else _named_by(key, candidates)
    if not places:
        offered = listing(_keys_for(filter(None, candidates), candidates))
        remedy = f"It has {offered}" if offered else "It has a single one, so remove `weights_key`"
        raise ModelError(f"{file} has no state dict {key!r} that fits the network. {remedy}.")
    if len(places) > 1:
        offered = listing(_keys_for(places, candidates))
        raise ModelError(f"{file} holds the state dicts {offered}. Choose one with `weights_key`.")
    return candidates[places[0]]


def _named_by(key: str, places: Collection[str]) -> list[str]:
    """Return the places that start with the key or, without any, those that have it further in."""
    steps = f"{key.rstrip('.')}."
    starting = [place for place in places if f"{place}.".startswith(steps)]
    plain = _WRAPPERS.sub("", f".{steps}")
    return starting or [place for place in places if plain in _WRAPPERS.sub("", f".{place}.")]


def _keys_for(places: Iterable[str], every: Collection[str]) -> Iterator[str]:
    """Yield for each place the shortest start of it that names no other."""
    for place in places:
        starts = accumulate(place.split("."), "{}.{}".format)
        yield next((start for start in starts if _named_by(start, every) == [place]), place)


def _candidates(states: Mapping[str, State], wanted: State) -> dict[str, State]:
    """Return each copy of the network in a file, by its keys and prefix, under the network's own names.

    Without any, return all of the file's state dicts, which may fill a part or be named in an error.
    """
    own_names = _unwrapped(wanted)
    found: dict[str, State] = {}
    for key, state in states.items():
        names = _unwrapped(state)
        for prefix in _prefixes(names, own_names):
            within = {
                name.removeprefix(prefix): state[names[name]] for name in names if name.startswith(prefix)
            }
            place = f"{key}.{prefix}".strip(".")
            found[place] = {own_names.get(name, name): values for name, values in within.items()}
    return found or {key: _into_a_part(state, own_names) for key, state in states.items()}


def _into_a_part(state: State, own_names: Mapping[str, str]) -> State:
    """Rename the weights of a bare backbone for the one part of the network that has their names, if any."""
    names = _unwrapped(state)
    if len(parts := _prefixes(own_names, names)) != 1:
        return state
    return {own_names.get(parts[0] + name, name): state[saved] for name, saved in names.items()}


def _unwrapped(state: State) -> dict[str, str]:
    """Map the weights' names without wrappers to the names as they are, unless two would become one."""
    # torchvision's files of DenseNet have names from before modules' could not hold a dot.
    plain = {
        re.sub(r"(denselayer\d+\.[a-z]+)\.(\d)", r"\1\2", _WRAPPERS.sub("", name)): name for name in state
    }
    return plain if len(plain) == len(state) else {name: name for name in state}


def _prefixes(names: Iterable[str], wanted: Mapping[str, str]) -> list[str]:
    """Return the prefixes behind which a copy of the network stands, each with its dot."""
    matches = Counter(
        name[:start]
        for name in names
        for start in [0, *(dot.end() for dot in re.finditer(r"\.", name))]
        if name[start:] in wanted
    )
    chosen: list[str] = []
    for prefix, count in matches.most_common():
        # A block within a copy has some of the whole's names too, such as conv1.weight.
        is_apart = not any(prefix.startswith(other) or other.startswith(prefix) for other in chosen)
        if is_apart and 2 * count >= max(matches.values()):
            chosen.append(prefix)
    return chosen


def _shape(tensor: torch.Tensor) -> str:
    return " × ".join(map(str, tensor.shape))
