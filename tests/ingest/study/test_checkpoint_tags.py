"""The tags of checkpoints that are named as training libraries name them."""

import pytest

from alignbase.ingest.study.sweeps import expand_sweeps

SWEEPS = {
    "a metric with a digit": {
        "epoch=1-val_f1=0.52.ckpt": {"epoch": 1},
        "epoch=2-val_f1=0.61.ckpt": {"epoch": 2},
        "epoch=3-val_f1=1.ckpt": {"epoch": 3},
    },
    "metrics of several kinds": {
        "epoch=1-step=50-val_f1_macro=0.5-top5=0.7-val_elbo=-3.1-train_loss=1.2e+03.ckpt": {
            "epoch": 1,
            "step": 50,
        },
        "epoch=2-step=99-val_f1_macro=0.6-top5=0.8-val_elbo=2.7-train_loss=0.91.ckpt": {
            "epoch": 2,
            "step": 99,
        },
    },
    "only a metric": {
        "val_f1=0.52.ckpt": {"checkpoint": "val_f1=0.52"},
        "val_f1=0.61.ckpt": {"checkpoint": "val_f1=0.61"},
    },
    "Lightning's last and copies": {
        "epoch=1.ckpt": {"epoch": 1},
        "epoch=2.ckpt": {"epoch": 2, "checkpoint": "epoch=2"},
        "epoch=2-v1.ckpt": {"epoch": 2, "checkpoint": "epoch=2-v1"},
        "epoch=3-v1.ckpt": {"epoch": 3},
        "last.ckpt": {"checkpoint": "last"},
        "last-v1.ckpt": {"checkpoint": "last-v1"},
    },
    "a copy whose original is gone": {"epoch=1.ckpt": {"epoch": 1}, "epoch=2-v1.ckpt": {"epoch": 2}},
    "Lightning's best and last": {
        "epoch=7-step=80.ckpt": {"epoch": 7, "step": 80},
        "last.ckpt": {"checkpoint": "last"},
    },
    "folders that the names leave out": {
        "seed1/checkpoints/epoch=1-val_loss=0.5.ckpt": {"seed": 1, "epoch": 1},
        "seed1/checkpoints/epoch=2-val_loss=0.4.ckpt": {"seed": 1, "epoch": 2},
        "seed2/checkpoints/epoch=1-val_loss=0.6.ckpt": {"seed": 2, "epoch": 1},
    },
    "the last of each seed": {
        "seed1/epoch1.pt": {"seed": 1, "epoch": 1},
        "seed1/epoch2.pt": {"seed": 1, "epoch": 2},
        "seed1/last.pt": {"seed": 1, "series": "last"},
        "seed2/last.pt": {"seed": 2, "series": "last"},
    },
    "timm": {
        "checkpoint-3.pth.tar": {"step": 3},
        "checkpoint-12.pth.tar": {"step": 12},
        "model_best.pth.tar": {"checkpoint": "model_best"},
    },
    "timm's dated folders": {
        "20240101-120000-resnet50-224/checkpoint-3.pth.tar": {"step": 3, "series": "120000"},
        "20240101-130000-resnet50-224/checkpoint-4.pth.tar": {"step": 4, "series": "130000"},
    },
    "Keras": {"weights.02-0.35.pt": {"step": 2}, "weights.10-0.21.pt": {"step": 10}},
    "Trainer": {
        "checkpoint-500/model.safetensors": {"step": 500},
        "checkpoint-1000/model.safetensors": {"step": 1000},
        "final/model.safetensors": {"checkpoint": "final"},
    },
    "an architecture": {"alexnet_10.pth": {"step": 10}, "alexnet_20.pth": {"step": 20}},
    "two of them": {
        f"{network}_{step}.pth": {"step": step, "series": network}
        for network in ("alexnet", "vgg")
        for step in (1, 2)
    },
    "with its size": {"vgg16_bn_1.pth": {"step": 1}, "vgg16_bn_2.pth": {"step": 2}},
    "with its kind": {"cornet_s-1.pth": {"step": 1}, "cornet_s-2.pth": {"step": 2}},
    "the user's own class": {"retina_1.pth": {"step": 1}, "retina_2.pth": {"step": 2}},
    "a setting": {"alexnet_blur_2.pth": {"blur": 2}, "alexnet_blur_4.pth": {"blur": 4}},
    "settings with decimals": {
        "lr=1e-05-beta1=0.9.pt": {"lr": 1e-5, "beta1": 0.9},
        "lr=0.001-beta1=0.5.pt": {"lr": 0.001, "beta1": 0.5},
    },
    "two trainings": {
        f"{data}_epoch{epoch}.pt": {"epoch": epoch, "series": data}
        for data in ("faces", "objects")
        for epoch in (1, 2)
    },
    "hashes": {name + ".pth": {"checkpoint": name} for name in ("net-0676ba61", "net-11ad3fa6")},
}


@pytest.mark.parametrize("expected", SWEEPS.values(), ids=list(SWEEPS))
def test_tags_from_paths(tmp_path, expected):
    for name in expected:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    pattern = "/".join("*" for _ in next(iter(expected)).split("/"))
    models = expand_sweeps({"M": {"module": "code/net.py:Retina", "weights": pattern}}, tmp_path)
    found = {table["weights"]: table["tags"] for table in models.values()}
    assert found == {name: {"sweep": "M"} | tags for name, tags in expected.items()}


def tags_of(table, folder):
    return [model["tags"] for model in expand_sweeps({"M": table}, folder).values()]


@pytest.mark.parametrize(
    ("word", "arguments", "tag"),
    [
        ("xception", {}, "step"),
        ("mobilevit", {}, "step"),
        ("ours", {"arch": "ours"}, "step"),
        ("blur", {}, "blur"),
    ],
)
def test_a_word_is_a_tag_unless_it_is_known_to_name_the_network(tmp_path, word, arguments, tag):
    for number in (1, 2):
        (tmp_path / f"{word}_{number}.pth").touch()
    table = {"module": "net.py:make", "arguments": arguments, "weights": "*.pth"}
    assert tags_of(table, tmp_path) == [{"sweep": "M", tag: number} for number in (1, 2)]


def test_the_size_of_an_architecture_in_a_folders_name_is_no_step(tmp_path):
    for depth in (18, 50):
        (tmp_path / f"resnet-{depth}").mkdir()
    assert tags_of({"id": "resnet-*"}, tmp_path) == [{"sweep": "M", "resnet": depth} for depth in (18, 50)]
