"""Made-up encoders that share a known structure, for tests and benchmarks."""

import json

import numpy as np
import polars as pl

from alignbase.compute.stats.shapes.category import (
    AuditOptions,
    Category,
    EncoderEmbeddings,
    measure_category,
)
from alignbase.compute.stats.shapes.gate import add_substitutes, add_verdicts
from alignbase.ingest.tables.vocabulary import Axis, all_texts

TIER_STRENGTH = {"geometric": 0.8, "affective": 0.6, "irrelevant": 0.0}


class PlantedWorld:
    """Objects have hidden traits. Of what an encoder sees on an axis, `strength` is trait and the rest noise.

    Two encoders' scores on an axis thus correlate at that strength, before the views' noise. Every encoder
    has its own random basis, and traits that encoders share vary more, as shape does within a category.
    """

    def __init__(self, vocabulary, features, *, view_noise=0.3, views=8, strength=None, seed=0):
        self.vocabulary, self.view_noise, self.views = vocabulary, view_noise, views
        self.strength = strength or (lambda category, axis, encoder: TIER_STRENGTH[axis.tier])
        self.rng = np.random.default_rng(seed)
        self.axes = list({axis.name: axis for axes in vocabulary.values() for axis in axes}.values())
        self.words = sorted({word for axis in self.axes for word in axis.poles})
        self.bases = {
            name: np.linalg.qr(self.rng.normal(size=(size, len(self.words) + 1)))[0].T
            for name, size in features.items()
        }
        self.texts = {name: self._texts(basis) for name, basis in self.bases.items()}

    def _texts(self, basis):
        words = dict(zip(self.words, basis, strict=False))
        return {
            text: basis[-1] + (words[text] if text in words else words[text.split()[1]] * 0.7)
            for text in all_texts(self.vocabulary)
        }

    def category(self, name, objects):
        own = {word: axis for axis in self.vocabulary[name] for word in axis.poles}
        traits = self.rng.normal(size=(objects, len(self.words)))
        encoders = {}
        for encoder, basis in self.bases.items():
            shared = np.array(
                [self.strength(name, own[word], encoder) if word in own else 0 for word in self.words]
            )
            seen = np.sqrt(shared) * traits + np.sqrt(1 - shared) * self.rng.normal(size=traits.shape)
            centres = (seen * (1 + shared)) @ basis[:-1] + 60 * basis[-1]
            noise = self.rng.standard_normal((objects, self.views, basis.shape[1]), dtype=np.float32)
            views = centres[:, None].astype(np.float32) + self.view_noise * noise
            encoders[encoder] = EncoderEmbeddings(views, self.texts[encoder])
        return Category(name, [f"{name} {number}" for number in range(objects)], encoders)


def planted_substitutes(categories, *, objects, directions, alike, seed=0):
    """The gate's rows for weak axes of known kinds, whose names read `kind number-not`.

    Each of three encoders sees objects vary in `directions` that all share, and in as many of its own. Five
    strong axes lie in the shared ones. Controls and `random` axes have random text vectors. The other kinds
    are close in meaning to the strong axis of their number: `same` and `swapped` correlate with it at
    ±`alike`, `opposite` against its meaning, and `unrelated` as a random direction would.
    """
    rng, features, strong = np.random.default_rng(seed), 128, 5
    axes = [Axis(f"strong {n}", "not", "geometric") for n in range(strong)]
    axes += [Axis(f"control {n}", "not", "irrelevant") for n in range(20)]
    kinds = ("random", "unrelated", "opposite", "same", "swapped")
    axes += [Axis(f"{kind} {n}", "not") for kind in kinds for n in range(strong)]

    def along(start, stop, count=strong):
        vectors = np.zeros((count, features))
        vectors[:, start:stop] = rng.normal(size=(count, len(range(start, stop))))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    frames, similarity, anchor = [], {}, np.eye(features)[-1]
    for name in map(str, range(categories)):
        traits, shape, encoders = rng.normal(size=(objects, directions)), along(0, directions), {}
        for encoder in "ABC":
            views = 0.05 * rng.normal(size=(objects, features)) + 60 * anchor
            views[:, : 2 * directions] += np.c_[traits, rng.normal(size=traits.shape)]
            meaning = 1.5 * along(2 * directions, features - 1)
            own = np.sqrt(1 - alike**2) * along(directions, 2 * directions, 3 * strong).reshape(3, strong, -1)
            vectors = np.vstack(
                [
                    meaning + shape,
                    along(0, features - 1, 20 + strong),
                    meaning + along(0, 2 * directions),
                    meaning - alike * shape + own[0],
                    meaning + alike * shape + own[1],
                    -meaning - alike * shape + own[2],
                ]
            )
            texts = {axis.positive: anchor + row / 100 for axis, row in zip(axes, vectors, strict=True)}
            encoders[encoder] = EncoderEmbeddings(views[:, None], texts | {"not": anchor})
        category = Category(name, list(map(str, range(objects))), encoders)
        measured = measure_category(category, {name: tuple(axes)}, AuditOptions(bootstrap=32))
        frames.append(measured.frames["convergence"])
        similarity[name] = measured.similarity
    rows = add_substitutes(add_verdicts(pl.concat(frames).filter(prompt="bipolar")), similarity)
    return rows.filter(pl.col("gate") != "expose", tier="affective").with_columns(
        kind=pl.col("axis").str.extract(r"\w+", 0),
        offered=pl.col("substitute").is_not_null(),
        planted=pl.col("substitute").eq_missing(pl.col("axis").str.replace(r"\w+", "strong")),
    )


def write_precomputed(folder, categories):
    """Save made-up categories as a user's files, and return the study's `[models.*]` tables."""
    labels = [f"{category.name}/{name}" for category in categories for name in category.objects]
    tables = ""
    for number, (encoder, encoded) in enumerate(categories[0].encoders.items()):
        views = np.concatenate([category.encoders[encoder].views for category in categories]).transpose(
            1, 0, 2
        )
        np.savez(folder / f"views{number}.npz", items=labels, views=views)
        np.savez(folder / f"texts{number}.npz", items=list(encoded.texts), texts=list(encoded.texts.values()))
        tables += f'[models.{json.dumps(encoder)}]\nembeddings = "views{number}.npz"\n'
        tables += f'text_embeddings = "texts{number}.npz"\n'
    return tables
