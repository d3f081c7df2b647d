"""Real recordings of a story and of a film, against figures that short independent scripts gave."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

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
"""
    lab.write("study.toml", study)
    assert "line 484: the onset 0 is before the last one" in lab.run(status=1).stderr
    segments = pd.read_excel(real_data / "sherlock/segments.xlsx").dropna(subset="Segment Number")
    segments.assign(run=1 + (segments["Segment Number"] >= 483)).to_csv(
        tmp_path / "segments.csv", index=False
    )
    lab.edit(f"{real_data}/sherlock/segments.xlsx", "segments.csv")
    lab.run()
    results = alignbase.open(lab.warehouse.path)
    events = results.sql("FROM timelines ORDER BY item")
    sentences = results.embeddings(model="MiniLM").values[-1]
    model = alignbase.as_events(sentences, events["onset"], events["offset"], runs=events["run"])

    def r(scans, *axes):
        target = alignbase.as_time_series(scans, 1.5, run_lengths=[946, 1030], runs=[1, 2], axes=axes)
        return alignbase.encode(model, target, delays=0, gap=15).best["r"].item()

    regions = np.array([loadmat(real_data / f"sherlock/{name}.mat")["roitc"] for name in REGIONS])
    assert r(regions, "channel", "time", "participant") > 0.174 - 0.01
    assert r(loadmat(real_data / "sherlock/pmc_voxels_s1.mat")["rdata"], "channel", "time") > 0.119 - 0.01
