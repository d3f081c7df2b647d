import numpy as np
import pytest
import soundfile
import torch
import transformers

from alignbase.errors import InputError, ModelError
from alignbase.ingest.sounds import read_sound
from alignbase.ingest.tables.stimuli import read_stimuli
from alignbase.labelled.items import Stimulus
from tests.compute.models.support import assert_close, named_layers, resolved

RATE = 16_000


def noise(path, seconds, seed=0):
    samples = np.random.default_rng(seed).uniform(-0.5, 0.5, int(seconds * RATE)).astype(np.float32)
    soundfile.write(path, samples, RATE, "FLOAT")
    return samples


@torch.no_grad()
def manual(source, samples):
    """Layers × frames × features. Both models have 50 frames a second."""
    network = transformers.AutoModel.from_pretrained(source)
    inputs = transformers.AutoFeatureExtractor.from_pretrained(source)(
        samples, sampling_rate=RATE, return_tensors="pt"
    )
    network = network.encoder if network.config.model_type == "whisper" else network
    return torch.cat(network(**inputs, output_hidden_states=True).hidden_states)[:, : len(samples) // 320]


@pytest.mark.parametrize(
    "source",
    [
        "whisper",
        "wav2vec2",
        pytest.param("openai/whisper-tiny", marks=[pytest.mark.slow, pytest.mark.real_weights]),
        pytest.param("facebook/wav2vec2-base-960h", marks=[pytest.mark.slow, pytest.mark.real_weights]),
    ],
)
def test_sounds_and_spans_equal_a_manual_forward_pass(tiny, tmp_path, source):
    source, path = source if "/" in source else tiny(source), tmp_path / "a.wav"
    states = manual(source, noise(path, 1))
    noise(tmp_path / "b.wav", 0.3)
    stimuli = [Stimulus("a", audio=path), Stimulus("b", audio=tmp_path / "b.wav")]
    stimuli.append(Stimulus("span", audio=path, seconds=(0.1, 0.2)))
    assert resolved(source).family == "speech"
    found = np.array(list(named_layers(source, stimuli).values()))
    assert_close(found[:, 0], states.mean(dim=1), 1e-4)
    assert_close(found[:, 2], states[:, 5:10].mean(dim=1), 1e-4)


def test_context_and_long_sounds(tiny, tmp_path):
    source, path = tiny("whisper"), tmp_path / "story.wav"
    samples = noise(path, 40)
    word = [Stimulus("word", audio=path, seconds=(34.0, 35.0))]

    def last(stimuli, **settings):
        return named_layers(source, stimuli, **settings)["block 2"][0]

    assert_close(last(word), manual(source, samples[5 * RATE : 35 * RATE])[-1, -50:].mean(dim=0))
    assert_close(
        last(word, context_seconds=0), manual(source, samples[34 * RATE : 35 * RATE])[-1].mean(dim=0)
    )
    halves = torch.cat([manual(source, half)[-1] for half in np.split(samples, 2)])
    assert_close(last([Stimulus("story", audio=path)]), halves.mean(dim=0))
    with pytest.raises(InputError, match=r"'ms': its span, 340 to 350 s, lies past the end .* in seconds"):
        last([Stimulus("ms", audio=path, seconds=(340, 350))])


@torch.no_grad()
def test_convolutions_are_pooled_over_time_and_not_over_channels(tiny, tmp_path):
    samples, sound = noise(tmp_path / "a.wav", 1), [Stimulus("a", audio=tmp_path / "a.wav")]
    for name, layer in (("whisper", "encoder.conv1"), ("wav2vec2", "feature_extractor")):
        network = transformers.AutoModel.from_pretrained(tiny(name))
        inputs = transformers.AutoFeatureExtractor.from_pretrained(tiny(name))(
            samples, sampling_rate=RATE, return_tensors="pt"
        )
        expected = network.get_submodule(layer)(next(iter(inputs.values())))[..., :100].mean(dim=2)
        assert_close(named_layers(tiny(name), sound, layers=layer)[layer], expected)


@torch.no_grad()
def test_a_module_that_hears(tmp_path):
    code = "from torch.nn import *\nmake = lambda: Sequential(Unflatten(1, (1, -1)), Conv1d(1, 4, 80, 80))"
    (tmp_path / "ear.py").write_text(code)
    exec(code, names := {})
    torch.save((network := names["make"]()).state_dict(), tmp_path / "ear.pt")
    noise(path := tmp_path / "a.wav", 1)
    settings = {"module": f"{tmp_path}/ear.py:make", "weights": f"{tmp_path}/ear.pt", "trust": True}
    found = named_layers(None, [Stimulus("a", audio=path, seconds=(0, 0.5))], sample_rate=8000, **settings)
    assert_close(
        found["1"], network(torch.from_numpy(read_sound(path, 8000, 0, 1))[None])[..., :50].mean(dim=2)
    )
    noise(path, 6)
    for change, message in (
        ("x[:24000]", "cut or padded"),
        ("x.repeat(9)[:8000]", "cannot be told from its"),
    ):
        (tmp_path / "ear.py").write_text(f"{code}\nprepare = lambda x: {change}")
        with pytest.raises(ModelError, match=message):
            given = {"sample_rate": 8000, "preprocess": f"{tmp_path}/ear.py:prepare"}
            named_layers(None, [Stimulus("a", audio=path)], **given, **settings)
    with pytest.raises(ModelError, match="needs the `sample_rate`"):
        named_layers(None, [Stimulus("a", audio=path)], family="speech", **settings)


@pytest.mark.parametrize(
    ("rate", "suffix", "subtype"), [(44_100, "wav", "PCM_16"), (48_000, "flac", "PCM_24")]
)
def test_resampling_keeps_a_tone_and_removes_what_would_alias(tmp_path, rate, suffix, subtype):
    times = np.arange(rate) / rate
    low, high = (0.4 * np.sin(2 * np.pi * hertz * times) for hertz in (440, 12_000))
    soundfile.write(tmp_path / f"a.{suffix}", np.column_stack([2 * low, high]), rate, subtype)
    heard = read_sound(tmp_path / f"a.{suffix}", RATE, 0, 1)
    assert_close(heard[100:-100], 0.4 * np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE)[100:-100], 5e-3)


def test_a_span_of_an_mp3_is_that_of_the_whole(tmp_path):
    soundfile.write(path := tmp_path / "a.mp3", noise(tmp_path / "a.wav", 4), RATE)
    whole = read_sound(path, RATE, 0, 4)
    for start in np.arange(8, 28) / 8:
        assert_close(
            read_sound(path, RATE, start, start + 0.25), whole[int(start * RATE) :][: RATE // 4], 1e-4
        )


def test_tables_and_folders_of_sounds(tmp_path):
    noise(sound := tmp_path / "a.wav", 0.1)
    assert read_stimuli(tmp_path) == [Stimulus("a", audio=sound)]
    (table := tmp_path / "sounds.csv").write_text("Item;Audio;Onset;Offset\nx;a.wav;0,5;1\ny;a.wav;;\n")
    assert read_stimuli(table) == [Stimulus("x", audio=sound, seconds=(0.5, 1)), Stimulus("y", audio=sound)]
    table.write_text("item,text,audio\nx,x,a.wav\n")
    assert read_stimuli(table, {"audio": ""}) == [Stimulus("x", "x")]
    assert read_stimuli(table, {"audio": "audio"}) == [Stimulus("x", audio=sound)]
    for text, message in {
        "item,audio,onset,offset\nx,a.wav,2,1": "the onset first",
        "item,audio,onset\nx,a.wav,2": "must both be seconds",
        "item,audio,start,end\nx,a.wav,0,1": 'onset = "start"',
        "item,audio,Onset (s),Offset (s)\nx,a.wav,0,1": r"has the column 'onset \(s\)'",
        "item,audio,from,to\nx,a.wav,0,1\ny,a.wav,1,2": "'x' and 'y' are both all of",
        "item,audio\nx,b.wav": "1 of its 1 sounds are missing",
    }.items():
        table.write_text(text)
        with pytest.raises(InputError, match=message):
            read_stimuli(table)
    with pytest.raises(InputError, match=r"sounds\.csv cannot be read as a sound"):
        read_sound(table, RATE, 0, 1)
