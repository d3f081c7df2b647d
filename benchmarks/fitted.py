"""Time reweighting, the whitened measures and decoding against their peers.

    python benchmarks/fitted.py [reweighting | size | whitened | decoding]

Data are made up. The exit status is 1 if a goal is missed.
"""

import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr, zscore

import alignbase
from alignbase.compute import stats
from alignbase.compute.stats.fitted_rsa.reweighting import PENALTIES
from alignbase.measures import declared_measures

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
from benchmarks.encoding import PEAK, timed  # noqa: E402

GOAL = 20
DRAWS = 100


def labels(size: int) -> list[str]:
    return [f"{row:04d}" for row in range(size)]


def planted(size: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return features, and an RDM that ten of them make."""
    random = np.random.default_rng(0)
    features = random.normal(size=(size, width))
    return features, pdist(features[:, :10] + 0.5 * random.normal(size=(size, 10)))


def reweighted(features: np.ndarray, rdm: np.ndarray) -> dict[str, float]:
    items = labels(len(features))
    arrays = alignbase.as_embeddings(features, items), alignbase.as_rdms(rdm, items)
    return alignbase.score(*arrays, measure="reweighted", distance="euclidean").layers.row(0, named=True)


def ratio(work: str, ours: float, peer: str, theirs: float) -> bool:
    print(
        f"{work}: {ours:.3f} s; {peer}: {theirs:.1f} s; ratio {theirs / ours:.0f} (goal {GOAL})", flush=True
    )
    return theirs >= GOAL * ours


def peer_reweighted(features: np.ndarray, rdm: np.ndarray) -> float:
    """Fit the same folds and penalties. One call serves all penalties, as a column of the targets each."""
    from sklearn.linear_model import Ridge

    scaled = zscore(features)
    measured = squareform(rdm)
    penalties = PENALTIES * len(rdm)

    def pairs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, second = (rows[ends] for ends in np.triu_indices(len(rows), 1))
        return np.square(scaled[first] - scaled[second]), measured[first, second]

    target = alignbase.as_rdms(rdm, labels(len(features)))
    (folds,) = stats.Design.of(target, stats.Resampling(0, 0, 0)).pair_folds()
    splits = folds.splits
    errors = np.zeros((len(splits), len(penalties)))
    for a, b in combinations(range(len(splits)), 2):
        x, y = pairs(np.intersect1d(splits[a].train, splits[b].train))
        ridge = Ridge(penalties).fit(x, np.repeat(y[:, None], len(penalties), axis=1))
        for served, other in ((a, b), (b, a)):
            x, y = pairs(splits[other].test)
            errors[served] += np.var(y[:, None] - ridge.predict(x), axis=0)
    scores = []
    for split, penalty in zip(splits, penalties[errors.argmin(axis=1)], strict=True):
        x, y = pairs(split.test)
        scores.append(pearsonr(Ridge(penalty).fit(*pairs(split.train)).predict(x), y).statistic)
    return float(np.mean(scores))


def reweighting() -> bool:
    reweighted(*planted(20, 12))  # the imports
    data = planted(500, 768)
    ours, row = timed(lambda: reweighted(*data))
    theirs, r = timed(lambda: peer_reweighted(*data))
    print(f"r = {row['score']:.3f} from a plain {row['plain_score']:.3f}; scikit-learn's is {r:.3f}")
    return ratio("reweighting 500 items × 768 features, with its tests", ours, "scikit-learn", theirs)


def size() -> bool:
    script = "from benchmarks.fitted import *; reweighted(*planted(1854, 768))"
    command = [sys.executable, "-c", PEAK, sys.executable, "-c", script]
    seconds, printed = timed(lambda: subprocess.check_output(command, cwd=ROOT))
    gigabytes = int(printed) / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"reweighting 1,854 items × 768 features, with start-up: {seconds:.1f} s and {gigabytes:.2f} GB")
    return seconds < 60 and gigabytes < 2


def whitened() -> bool:
    """The goal is for scores with intervals. The peer has a quick formula for the scores alone.

    Its bootstrap of these measures stops with an error from 100 items on.
    """
    from rsatoolbox.inference import eval_bootstrap
    from rsatoolbox.model import ModelFixed
    from rsatoolbox.rdm import RDMs, compare

    random = np.random.default_rng(0)
    layers, people = (np.array([pdist(own) for own in random.normal(size=(n, 92, 20))]) for n in (13, 15))
    model = alignbase.as_rdms(layers, labels(92))
    target = alignbase.as_rdms(people, labels(92))
    peer_models = [ModelFixed(str(number), layer) for number, layer in enumerate(layers)]

    def is_met(measure: str, method: str) -> bool:
        def score(n_draws: int) -> stats.LayerScores:
            design = stats.Design.of(target, stats.Resampling(0, n_draws, 0))
            return declared_measures()[measure].score([model], target, design)[0]

        score(2)  # loads the compiled loops
        ours, scores = timed(lambda: score(0))
        theirs, expected = timed(lambda: compare(layers, people, method))
        np.testing.assert_allclose(scores.participants.scores, expected.T, atol=1e-6)
        print(f"{measure}, the scores alone: {ours:.3f} s; rsatoolbox: {theirs:.3f} s")
        ours, _ = timed(lambda: score(DRAWS))
        theirs, _ = timed(
            lambda: eval_bootstrap(peer_models, RDMs(people), method=method, N=DRAWS, boot_noise_ceil=False)
        )
        return ratio(f"13 layers × 15 people × 92 items, with {DRAWS} draws", ours, "rsatoolbox", theirs)

    return is_met("whitened-cosine", "cosine_cov") & is_met("whitened-pearson", "corr_cov")


def decoding() -> bool:
    from sklearn.linear_model import RidgeCV

    random = np.random.default_rng(0)
    sources = random.normal(size=(180, 20))
    *layers, responses = (
        sources @ random.normal(size=(20, width)) + noise * random.normal(size=(180, width))
        for width, noise in [(768, 4)] * 13 + [(5000, 40)]
    )
    fold = np.arange(180) % 5
    arrays = alignbase.as_embeddings(layers, labels(180)), alignbase.as_embeddings(responses, labels(180))
    alignbase.decode(*(alignbase.as_embeddings(sources, labels(180)),) * 2)  # the imports
    ours, found = timed(lambda: alignbase.decode(*arrays, folds=fold))

    def accuracy(layer: np.ndarray, test: np.ndarray) -> float:
        mean = layer[~test].mean(axis=0)
        predicted = (
            RidgeCV(np.logspace(3, 10, 15)).fit(responses[~test], layer[~test]).predict(responses[test])
        )
        r = np.corrcoef(layer[test] - mean, predicted - mean)[: test.sum(), test.sum() :]
        return (r.diagonal()[:, None] > r).sum() / (len(r) * (len(r) - 1))

    theirs, scores = timed(lambda: [accuracy(layer, fold == own) for layer in layers for own in range(5)])
    print(f"accuracy {found.layers['accuracy'].mean():.3f}; scikit-learn's is {np.mean(scores):.3f}")
    return ratio("decoding 13 × 768 features from 180 × 5,000, with its tests", ours, "RidgeCV", theirs)


def main() -> int:
    parts = {"reweighting": reweighting, "size": size, "whitened": whitened, "decoding": decoding}
    met = [parts[name]() for name in sys.argv[1:] or parts]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
