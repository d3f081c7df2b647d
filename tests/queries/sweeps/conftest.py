import json

import pytest
from scipy.spatial.distance import pdist

import alignbase
from tests.lab import Lab, noisy
from tests.queries.sweeps.made_up import STUDY, TAGS


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("sweeps"))
    lab.write("study.toml", STUDY)
    for number, responses in enumerate(noisy([1.5] * 3, seed=4), 1):
        lab.save(f"brain/v{number}.npy", pdist(responses, "cosine"))
    for number, (name, tags) in enumerate(TAGS.items(), 10):
        noise = 4 / tags.get("step", 1) ** 0.5
        lab.add_model(name, number, [noise] if name == "Pixels" else [1.2 * noise, noise, 1.1 * noise])
        lab.extend(f"tags = {{ {', '.join(f'{json.dumps(k)} = {json.dumps(v)}' for k, v in tags.items())} }}")
    lab.run()
    return lab


@pytest.fixture(scope="session")
def results(swept):
    return alignbase.open(swept.warehouse.path)


@pytest.fixture
def retagged(swept, tmp_path):
    """Return a function that gives a copy of the warehouse in which only these models have tags."""

    def retag(tags):
        lab = swept.copy(tmp_path / "lab")
        with lab.warehouse.write() as connection:
            connection.execute("DELETE FROM model_tags")
            connection.executemany(
                "INSERT INTO model_tags (run_id, model, tag, value, number) VALUES (3, ?, ?, ?, ?)",
                [
                    (model, tag, str(value), None if isinstance(value, str) else float(value))
                    for model, own in tags.items()
                    for tag, value in own.items()
                ],
            )
        return lab

    return retag
