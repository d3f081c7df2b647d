"""The methods paragraph says how each model pooled what it was really shown."""

import html

import numpy as np
import pytest
import transformers
from PIL import Image

from tests.lab import ITEMS, STUDY, Lab
from tests.tiny_models import build

pytestmark = pytest.mark.slow

TEXT = "For text, SigLIP used the mean over the text's tokens."
BOTH = "For text with a picture, SigLIP used the sum of the two unit-length joint embeddings, as one layer."
PICTURES = (
    "For pictures, SigLIP used the mean over all tokens or positions. For pictures, ViT used the first token."
)


@pytest.mark.parametrize(
    ("inputs", "expected"), [(["image"], [PICTURES]), (["word", "pair", "image"], [TEXT, BOTH, PICTURES])]
)
@pytest.mark.usefixtures("without_figures")
def test_pooling_follows_the_inputs(tmp_path, inputs, expected):
    lab, rng = Lab.create(tmp_path), np.random.default_rng(0)
    (tmp_path / "pictures").mkdir()
    for item in ITEMS:
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype="u1")).save(tmp_path / f"pictures/{item}.png")
    lab.write("pairs.csv", "item,text,image\n" + "".join(f"{w},{w},pictures/{w}.png\n" for w in ITEMS))
    files = {"word": "items.txt", "pair": "pairs.csv", "image": "pictures"}
    for architecture in ("siglip", "vit"):
        build(architecture, tmp_path / architecture)
    lab.write("study.toml", STUDY.partition("[models")[0])
    lab.extend("".join(f'[inputs.{name}]\nfile = "{files[name]}"\n' for name in inputs))
    lab.extend('[models.SigLIP]\nid = "siglip"\n[models.ViT]\nid = "vit"\npooling = "first"')
    lab.extend('[models.Grid]\nid = "vit"\npooling = "2x2"\nuntrained = true\nproject = 8')
    lab.extend('[models.Pixels]\nid = "pixels"')
    lab.run()
    lab("report", "--study", "small")
    page = html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert [sentence for sentence in (TEXT, BOTH, PICTURES) if sentence in page] == expected
    for words in (
        "Grid used the mean over each cell of a 2 × 2 grid",
        "untrained, with seed 0",
        "onto 8 random",
    ):
        assert words in page
    assert (
        "Pixels (the RGB and the grey values at 128 pixels a side, each" in page and "Pixels used" not in page
    )


@pytest.mark.usefixtures("without_figures")
def test_untrained_twins_and_models_without_an_embedding_output(tmp_path):
    lab = Lab.create(tmp_path)
    rng = np.random.default_rng(0)
    (tmp_path / "pictures").mkdir()
    for item in ITEMS:
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype="u1")).save(tmp_path / f"pictures/{item}.png")
    build("vit", tmp_path / "vit")
    config = transformers.PoolFormerConfig(depths=[1] * 4, hidden_sizes=[8] * 4)
    config.save_pretrained(tmp_path / "poolformer")
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path / "poolformer")
    lab.write("study.toml", STUDY.partition("[models")[0])
    lab.extend('[inputs.image]\nfile = "pictures"\n')
    lab.extend(
        '[models.ViT]\nid = "vit"\nuntrained = true\n[models.Pool]\nid = "poolformer"\nuntrained = true'
    )
    lab.run()
    lab("report", "--study", "small")
    page = html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "(layer 1 is the embedding output) for ViT; every hidden state for Pool." in page
    assert "In Pool, any residual branch that is initialised at or near zero was opened" in page


def test_pooling_tells_marked_words_from_whole_texts(lab):
    lab.add_bert()
    lab.run()
    methods = lab("methods").stdout
    assert "BERT used the mean over the tokens of the marked word." in methods
    assert "BERT used the mean over the text's tokens." in methods
