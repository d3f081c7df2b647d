"""Real recordings of a story and of a film, against figures that short independent scripts gave."""

import numpy as np
import pandas as pd
import pytest

import alignbase
from alignbase.studies import built_in_studies
from tests.lab import Lab

REGIONS = ("aud_early", "bilateral_hipp", "ddmn_mpfc", "early_visual", "pmc_nn", "post_parahipp")


def test_word_rate_predicts_alice_and_the_silent_participant_is_named(real_data, tmp_path):
    lab = Lab(tmp_path)
    lab.write("study.toml", built_in_studies()["alice"].read_text("utf-8"))
    head, _, rest = (tmp_path / "study.toml").read_text("utf-8").partition("[models.GPT-2]")
    lab.write("study.toml", head + rest[rest.index("[models.Rate]") :])
    lab.run("--data", real_data, "--offline")
    results = alignbase.open(lab.warehouse.path)
    assert results.query("encoding-best-layer", model="Rate")["r"].item() == pytest.approx(0.076, abs=0.01)
    ceilings = results.channel_scores(model="Rate").to_pandas().groupby("channel")["ceiling"].mean()
    assert [ceilings.min(), ceilings.max()] == pytest.approx([0.12, 0.39], abs=0.04)
    lab.edit('exclude_participants = "s33"', "")
    assert "'s33-timecourses' has no signal" in lab.run("--data", real_data, "--offline", status=1).stderr


@pytest.mark.slow
@pytest.mark.real_weights
def test_scene_descriptions_predict_sherlock(real_data, tmp_path):
    lab = Lab(tmp_path)
    study = f"""\
name = "sherlock"
[inputs.scenes]
timeline = "{real_data}/sherlock/segments.xlsx"
columns = {{ onset = "Start Time (s)", offset = "End Time (s)", text = "Scene Details - A Level" }}
[models.MiniLM]
id = "sentence-transformers/all-MiniLM-L6-v2"
[encoding]
gap = 15
"""
    shown = dict.fromkeys(REGIONS, 'key = "roitc"\naxes = ["time", "participant"]')
    for name, keys in (shown | {"pmc_voxels_s1": 'key = "rdata"\naxes = ["channel", "time"]'}).items():
        study += f'[[targets]]\nname = "{name}"\ntime_series = "{real_data}/sherlock/{name}.mat"\n{keys}\n'
        study += "interval = 1.5\ndelays = 0\nrun_lengths = [946, 1030]\n"
    lab.write("study.toml", study)
    assert "line 484: the onset 0 is before the last one" in lab.run(status=1).stderr
    segments = pd.read_excel(real_data / "sherlock/segments.xlsx").dropna(subset="Segment Number")
    segments.assign(run=1 + (segments["Segment Number"] >= 483)).to_csv(
        tmp_path / "segments.csv", index=False
    )
    lab.edit(f"{real_data}/sherlock/segments.xlsx", "segments.csv")
    lab.run()
    r = dict(lab.sql("SELECT target, r FROM encoding_scores WHERE layer_name = 'sentence'"))
    print(
        r,
        lab.sql("SELECT target, layer, r, detrended_r, p, ceiling FROM encoding_best_layer"),
        lab.sql("SELECT kind, sum(seconds) FROM jobs GROUP BY ALL"),
    )
    assert r.pop("pmc_voxels_s1") > 0.119 - 0.01
    assert np.mean(list(r.values())) > 0.174 - 0.01
