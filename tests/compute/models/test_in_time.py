"""What models make of stories, sounds and films, against forward passes made without alignbase."""

from itertools import chain

import numpy as np
import pytest
import soundfile
import torch
import transformers

from alignbase.compute.models import timeline_baselines
from alignbase.compute.models.showing import as_frames, showing
from alignbase.errors import ModelError
from alignbase.ingest.films import read_frame
from alignbase.ingest.series.timelines import read_timeline
from alignbase.labelled.items import Stimulus
from tests.compute.models.support import assert_close, encode, mean_states, opened, resolved, vectors
from tests.films import SOUND_RATE, write_film
from tests.tiny_models import SIZE

WORDS = [
    "the",
    "dog",
    "was",
    "in",
    "the",
    "art",
    "party",
    "and",
    "a",
    "seafood",
    "user",
    "is",
    "to",
    "zebra",
    "of",
    "sea",
    "food",
    "the",
    "dog",
    "was",
]


def story(tmp_path, *runs):
    rows = [f"{run},{time},{word}" for run, words in enumerate(runs) for time, word in enumerate(words)]
    (tmp_path / "story.csv").write_text("\n".join(["run,onset,text", *rows]))
    return read_timeline([tmp_path / "story.csv"])


def heard(source, timeline, **settings):
    """Layers × events × features."""
    return encode(source, showing(resolved(source, **settings), timeline).stimuli, **settings)


def by_hand(folder, make=transformers.AutoModel):
    """The network, each word's tokens, and the tokenizer."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = [tokenizer(f" {word}", add_special_tokens=False)["input_ids"] for word in WORDS]
    return make.from_pretrained(folder).eval(), tokens, tokenizer


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "bert", "t5"])
def test_no_word_sees_a_later_one_or_another_story(tiny, tmp_path, architecture):
    whole = heard(tiny(architecture), story(tmp_path, WORDS, WORDS), context=8)
    other_end = heard(tiny(architecture), story(tmp_path, [*WORDS[:11], "'s", "art", "sea"]), context=8)
    assert_close(whole[:, :11], other_end[:, :11])
    assert_close(whole[:, len(WORDS) :], whole[:, : len(WORDS)])
    assert np.abs(whole[-1, 1] - whole[-1, -2]).max() > 0.01  # "dog", after other words


@pytest.mark.parametrize(("architecture", "lookahead"), [("gpt2", 0), ("bert", 0), ("bert", 3)])
def test_a_word_has_exactly_its_context(tiny, tmp_path, architecture, lookahead):
    folder = tiny(architecture)
    settings = {"lookahead": lookahead} if architecture == "bert" else {"stride": 1}
    found = heard(folder, story(tmp_path, WORDS), context=5, **settings)
    network, tokens, tokenizer = by_hand(folder)
    ends = (
        [tokenizer.cls_token_id, tokenizer.sep_token_id]
        if architecture == "bert"
        else [tokenizer.bos_token_id]
    )
    for word in (0, 3, 9, 13, len(WORDS) - 1):
        before = [ends[0], *[*chain(*tokens[:word])][-5:]]
        ids = before + tokens[word] + [*chain(*tokens[word + 1 :])][:lookahead] + ends[1:]
        states = network(torch.tensor([ids]), output_hidden_states=True).hidden_states
        assert_close(
            found[:, word], mean_states(states, list(range(len(before), len(before) + len(tokens[word]))))
        )


def test_a_causal_model_reads_many_words_in_each_pass(tiny, tmp_path):
    timeline = story(tmp_path, WORDS * 10)
    stimuli = showing(resolved(tiny("gpt2"), context=16), timeline).stimuli
    with opened(tiny("gpt2"), context=16) as encoder:
        assert encoder.runner.is_causal
        passes = []
        encoder.network.register_forward_pre_hook(
            lambda *given: passes.append(given[2]["input_ids"]), with_kwargs=True
        )
        together = vectors(encoder, stimuli)
        n_read = sum(ids.numel() for ids in passes)
        in_parts = np.concatenate([vectors(encoder, stimuli[:77]), vectors(encoder, stimuli[77:])], axis=1)
    assert n_read < 4 * 10 * sum(map(len, by_hand(tiny("gpt2"))[1]))
    assert_close(in_parts, together)


def test_surprisal_is_the_loss_on_a_words_tokens(tiny, tmp_path):
    found = heard(tiny("gpt2"), story(tmp_path, WORDS), context=40, surprisal=True)
    network, tokens, tokenizer = by_hand(tiny("gpt2"), transformers.AutoModelForCausalLM)
    ids = torch.tensor([[tokenizer.bos_token_id, *chain(*tokens)]])
    losses = -network(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])
    assert_close(found[0, :, 0], torch.stack([own.sum() for own in losses.split(list(map(len, tokens)))]))


@pytest.mark.parametrize(
    ("architecture", "settings", "message"),
    [
        ("bert", {"surprisal": True}, "does not predict the next word"),
        ("bert", {"stride": 4}, "would see later ones"),
        ("gpt2", {"lookahead": 4}, "sees no later words"),
        ("gpt2", {"context": 5000}, "Make it shorter"),
    ],
)
def test_settings_that_cannot_hold_are_refused(tiny, tmp_path, architecture, settings, message):
    with pytest.raises(ModelError, match=message):
        heard(tiny(architecture), story(tmp_path, WORDS), **settings)


def sound(tmp_path, samples):
    soundfile.write(tmp_path / "a.wav", samples, SOUND_RATE, "FLOAT")
    return read_timeline([tmp_path / "a.wav"])


NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 4 * SOUND_RATE).astype(np.float32)


def test_a_speech_model_hears_nothing_after_its_frame(tiny, tmp_path):
    folder = tiny("wav2vec2")
    found = heard(folder, sound(tmp_path, NOISE), context_seconds=1)
    ahead = heard(folder, sound(tmp_path, NOISE), context_seconds=1, lookahead_seconds=1)
    changed = sound(tmp_path, np.where(np.arange(len(NOISE)) < 2.5 * SOUND_RATE, NOISE, 0))
    assert found.shape[1] == 8
    assert_close(heard(folder, changed, context_seconds=1)[:, :5], found[:, :5])
    assert (
        np.abs(heard(folder, changed, context_seconds=1, lookahead_seconds=1)[:, 4] - ahead[:, 4]).max()
        > 0.01
    )
    window = NOISE[SOUND_RATE : 5 * SOUND_RATE // 2]
    inputs = transformers.AutoFeatureExtractor.from_pretrained(folder)(
        window, sampling_rate=SOUND_RATE, return_tensors="pt"
    )
    states = (
        transformers.AutoModel.from_pretrained(folder)
        .eval()(**inputs, output_hidden_states=True)
        .hidden_states
    )
    assert_close(found[:, 4], mean_states(states, list(range(49, 74))))


def test_loudness_is_the_compressed_root_mean_square(tmp_path):
    samples = NOISE * np.linspace(0, 1, len(NOISE), dtype=np.float32)
    timeline = sound(tmp_path, samples)
    frames = showing(resolved("loudness"), timeline).events
    expected = np.sqrt(np.square(samples).reshape(400, -1).mean(axis=1)) ** 0.6
    np.testing.assert_allclose(
        timeline_baselines.loudness(timeline, frames)["loudness"][:, 0], expected, rtol=1e-5
    )


def test_a_vision_model_sees_a_films_frames_and_averages_a_clips(tiny, tmp_path):
    film = write_film(tmp_path / "a.mp4", 12 * np.arange(20))
    stills = []
    for number in range(4):
        read_frame(film, number / 2 + 0.25).save(tmp_path / f"{number}.png")
        stills.append(Stimulus(str(number), image=tmp_path / f"{number}.png"))
    expected = encode(tiny("vit"), stills)
    assert_close(heard(tiny("vit"), read_timeline([film])), expected)
    frames = as_frames(resolved(tiny("vit")), [Stimulus("clip", film=film, seconds=(0, 2))])
    assert_close(encode(tiny("vit"), frames)[:, 0], expected.mean(axis=1))


VIDEO_NETWORKS = {
    "VideoMAE": {"image_size": 32, "num_frames": 4, "tubelet_size": 2, "patch_size": 16},
    "Timesformer": {"image_size": 32, "num_frames": 4, "patch_size": 16},
    "Vivit": {"image_size": 32, "num_frames": 4, "tubelet_size": [2, 16, 16]},
    "VJEPA2": {
        "crop_size": 32,
        "frames_per_clip": 4,
        "pred_hidden_size": 32,
        "pred_num_hidden_layers": 1,
        "pred_num_attention_heads": 2,
    },
}


@pytest.mark.parametrize("name", VIDEO_NETWORKS)
def test_a_video_network_sees_the_clip_that_ends_with_its_frame(tmp_path, name):
    torch.manual_seed(0)
    config = getattr(transformers, f"{name}Config")(**SIZE, **VIDEO_NETWORKS[name])
    network = transformers.AutoModel.from_config(config).eval()
    sizes = (
        {"crop_size": 32}
        if name == "VJEPA2"
        else {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
    )
    processor = getattr(transformers, f"{name}VideoProcessor")(**sizes)
    for part in (network, processor):
        part.save_pretrained(tmp_path / name)
    film = write_film(tmp_path / "a.mp4", 6 * np.arange(40))
    found = heard(tmp_path / name, read_timeline([film]), step=1, context_seconds=1)
    frames = np.stack([read_frame(film, time) for time in (1.25, 1.75, 2.25, 2.75)])
    (pixels,) = processor(videos=[frames], return_tensors="pt").values()
    assert found.shape == (3, 4, 32)
    assert_close(
        found[:, 2], mean_states(network(pixels, output_hidden_states=True).hidden_states, slice(None))
    )
