"""Shorthand for the encoder tests, and forward passes made without alignbase."""

import json
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from alignbase.compute.models import load, resolve_model
from alignbase.ingest.study.model_settings import ModelSettings
from alignbase.labelled.items import Stimulus


def resolved(source, study_seed=0, **settings):
    """`source` is an id or a folder, or else None beside a `module`."""
    return resolve_model(ModelSettings(id=source and str(source), **settings), Path(), seed=study_seed)


def opened(source, trust=False, **settings):
    return load(resolved(source, **settings), device="cpu", trust=trust)


def vectors(encoder, stimuli):
    """Layers × items × features."""
    return np.stack(layers(encoder, stimuli))


def layers(encoder, stimuli):
    return encoder.encode(stimuli, lambda count: None).values


def encode(source, stimuli, **settings):
    with opened(source, **settings) as encoder:
        return vectors(encoder, stimuli)


def named_layers(source, stimuli, **settings):
    with opened(source, **settings) as encoder:
        found = encoder.encode(stimuli, lambda count: None)
    return dict(zip(found.names, found.values, strict=True))


def shown(pictures):
    return [Stimulus(path.stem, image=path) for path in pictures]


def marked(text, item=None, image=None):
    """A stimulus whose target stands in square brackets."""
    start, end = text.index("["), text.index("]") - 1
    return Stimulus(item or text, text.replace("[", "").replace("]", ""), (start, end), image)


def picture(path):
    with Image.open(path) as image:
        return image.convert("RGB")


def mean_states(states, positions):
    """Layers × features for the first input of a forward pass."""
    return np.stack([layer[0, positions].mean(dim=0).detach().float().numpy() for layer in states])


def positions_of(tokenizer, ids, pieces):
    """Where the given run of tokens stands. It must stand there once."""
    tokens = tokenizer.convert_ids_to_tokens(torch.as_tensor(ids).flatten().tolist())
    [start] = [index for index in range(len(tokens)) if tokens[index : index + len(pieces)] == pieces]
    return list(range(start, start + len(pieces)))


def assert_close(actual, expected, tolerance=2e-5):
    expected = expected.detach().numpy() if torch.is_tensor(expected) else expected
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_weights(folder, change, name="model.safetensors"):
    weights = {key: value.clone() for key, value in load_file(folder / name).items()}
    save_file(change(weights), folder / name, metadata={"format": "pt"})
