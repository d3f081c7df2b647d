"""Made-up inputs, and slow, plain versions of the statistics to hold the fast ones against."""

from collections import defaultdict

import numpy as np
from scipy import stats as scipy_stats
from scipy.spatial.distance import pdist, squareform

from alignbase.compute.stats import Design, Resampling, score_tables
from alignbase.compute.stats.inference.units import Units
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.triplets import Triplets
from alignbase.measures import declared_measures, optional_measures

SCORES_ONLY = Resampling(permutations=0, bootstrap=0, seed=0)
WHITENED = {"whitened-cosine": "cosine_cov", "whitened-pearson": "corr_cov"}
RDM_MEASURES = [
    name
    for name, measure in optional_measures().items()
    if measure.target == "rdms" and not measure.is_held_out and name not in WHITENED
]
EMBEDDING_MEASURES = [name for name, measure in optional_measures().items() if measure.target == "embeddings"]
NEIGHBOURS = 3
PEER_NAMES = {
    "spearman": "spearman",
    "pearson": "corr",
    "tau-a": "tau-a",
    "rho-a": "rho-a",
    "cosine": "cosine",
}


def numbered(size):
    return tuple(str(number) for number in range(size))


def rdms(*rows):
    values = np.vstack(rows).astype(float)
    return RDMs(numbered(len(squareform(values[0], checks=False))), numbered(len(values)), values)


def embeddings(*matrices):
    return Embeddings(numbered(len(matrices[0])), numbered(len(matrices)), matrices)


class World:
    """Items with a hidden signal, which models and participants see through noise."""

    def __init__(self, n_items, seed=0):
        self.rng = np.random.default_rng(seed)
        self.signal = self.rng.normal(size=(n_items, 6))

    def features(self, noise):
        return self.signal + noise * self.rng.normal(size=self.signal.shape)

    def rdms(self, *noises):
        return rdms(*(pdist(self.features(noise)) for noise in noises))

    def embeddings(self, *noises):
        return embeddings(*(self.features(noise) for noise in noises))


def thinned(whole, kept):
    """RDMs with only the pairs `kept`."""
    values = np.full_like(whole.values, np.nan)
    values[:, kept] = whole.values[:, kept]
    return whole.with_values(values)


def random_triplets(n_items, n_choices, task, seed=0):
    shown = np.random.default_rng(seed).random((n_choices, n_items)).argsort()[:, :3]
    return Triplets(numbered(n_items), shown, task)


def sized_design(resampling, n_items, n_participants=1):
    """The design of any complete target of this size."""
    return Design(resampling, Units(n_items), Units(n_participants))


def options_of(measure):
    if measure.takes_distance:
        return {"distance": "cosine"}
    return {"neighbours": NEIGHBOURS} if "neighbours" in measure.options else {}


def layer_scores(models, target, measure="spearman", resampling=SCORES_ONLY):
    """Each model's `LayerScores`, under the target's own design."""
    record = declared_measures()[measure]
    design = record.design_for(Design.of(target, resampling))
    return record.score(models, target, design, **options_of(record))


def scored(model, target, measure="spearman", resampling=SCORES_ONLY):
    """One model's tables."""
    return score_tables(*layer_scores([model], target, measure, resampling))


def everything_in(scores):
    """A model's tables and draws, in a form that is equal only if every bit is."""
    tables = {name: table.to_dicts() for name, table in score_tables(scores).items()}
    return tables, {name: drawn.tobytes() for name, drawn in scores.draws.items()}


def layer_pairs(a, b, measure):
    record = declared_measures()[measure]
    return record.layer_pairs(a, b, **options_of(record))


def ceiling_of(target, measure="spearman", resampling=SCORES_ONLY):
    return declared_measures()[measure].ceiling(target, Design.of(target, resampling))


def first_row(frame):
    """As the warehouse would give it, where a column that was not computed is empty."""
    return defaultdict(lambda: None, frame.row(0, named=True))


def plain_score(measure, x, y):
    """The measure from its definition, on the pairs that both have; NaN where it is undefined."""
    shared = ~np.isnan(x) & ~np.isnan(y)
    x, y, size = x[shared], y[shared], shared.sum()
    if size < 2 or (measure != "cosine" and not (np.ptp(x) and np.ptp(y))):
        return np.nan
    if measure == "spearman":
        return scipy_stats.spearmanr(x, y).statistic
    if measure == "pearson":
        return scipy_stats.pearsonr(x, y).statistic
    if measure == "cosine":
        return x @ y / np.linalg.norm(x) / np.linalg.norm(y)
    if measure == "tau-a":
        return (np.sign(x[:, None] - x) * np.sign(y[:, None] - y)).sum() / (size * (size - 1))
    ranks = [scipy_stats.rankdata(values) - (size + 1) / 2 for values in (x, y)]
    return 12 * (ranks[0] @ ranks[1]) / (size**3 - size)


def reordered(values, items):
    """A condensed RDM on the given items. Two copies of one item have no distance."""
    square = squareform(values, checks=False)
    np.fill_diagonal(square, np.nan)
    return squareform(square[np.ix_(items, items)], checks=False)


def members(counts):
    return np.repeat(np.arange(len(counts)), counts.astype(int))


def plain_attenuation(measure, people, resampling):
    """How similar the first draws' mean RDMs are to the real one."""
    measure = "spearman" if measure in ("tau-a", "rho-a") else measure
    holes = 0 * people.sum(axis=0)
    first_draws = Design.of(rdms(people), resampling).participant_counts[:32]
    means = (people[members(counts)].mean(axis=0) + holes for counts in first_draws)
    return max(np.mean([plain_score(measure, mean, people.mean(axis=0)) for mean in means]), 0.5**0.5)
