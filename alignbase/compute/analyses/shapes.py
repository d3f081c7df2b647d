"""The shape audit: how far encoders agree in ordering objects along pairs of adjectives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

import polars as pl

from alignbase.compute import stats
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Argument, GivenRecord, Hashed, StoredTables
from alignbase.compute.engine.job import Input, Outputs
from alignbase.compute.engine.store import Store
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.designs import resampling_of
from alignbase.compute.sources.files import shown_path
from alignbase.compute.sources.joint_embeddings import JointEmbeddings, embed, match_files, read_model_files
from alignbase.compute.sources.objects import find_objects, prepare_objects
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.stats import Resampling
from alignbase.compute.stats.shapes.analysis import analyse
from alignbase.compute.stats.shapes.category import AuditOptions, Category, EncoderEmbeddings
from alignbase.errors import listing
from alignbase.hashing import hash_value
from alignbase.ingest.study.fields import refuse
from alignbase.ingest.study.spec import StudySpec
from alignbase.ingest.tables.axis_ratings import read_ratings
from alignbase.ingest.tables.vocabulary import Vocabulary, all_texts, read_vocabulary

_TABLES = (
    "convergence",
    "encoders",
    "diagnostics",
    "encoder_pairs",
    "reliability",
    "projections",
    "agreement",
    "summaries",
)


@dataclass(frozen=True)
class _Embedded(Argument):
    """The audit's argument. Its categories are loaded one at a time. `ratings` are for the next step."""

    vocabulary: Vocabulary
    vocabulary_file: str | None
    objects: Mapping[str, Sequence[str]]
    encoders: Mapping[str, JointEmbeddings]
    ratings: Hashed | None

    def inputs(self, role: str) -> dict[str, Input]:
        axes = {category: [asdict(axis) for axis in axes] for category, axes in self.vocabulary.items()}
        rows = [(name, each.rows) for name, each in self.encoders.items()]
        inputs = {
            "vocabulary": Input(hash_value(axes), file=self.vocabulary_file),
            "objects": Input(hash_value([self.objects, rows])),
        }
        for name, each in self.encoders.items():
            views = dict.fromkeys(part for parts in each.views.values() for part in parts)
            for kind, parts in (("texts", each.texts), ("views", views)):
                inputs |= {f"{name}: {kind} {number}": part for number, part in enumerate(parts, 1)}
        return inputs

    def load(self, store: Store) -> tuple[Vocabulary, dict[str, int], Iterator[Category]]:
        texts = {
            name: each.load_texts(store, all_texts(self.vocabulary)) for name, each in self.encoders.items()
        }
        features = {name: len(next(iter(vectors.values()))) for name, vectors in texts.items()}

        def category(name: str) -> Category:
            encoded = {
                model: EncoderEmbeddings(each.load_views(store, name), texts[model])
                for model, each in self.encoders.items()
            }
            return Category(name, self.objects[name], encoded)

        return self.vocabulary, features, map(category, self.objects)


def _all_encoders(pairings: Pairings) -> Iterator[Case]:
    """Every input is checked before any model is loaded."""
    context = pairings.context
    settings = context.spec.audit
    if settings is None:
        return
    models = context.spec.models
    read = {name: read_model_files(context, name) for name in models if models[name].is_precomputed}
    files = {name: each for name, each in read.items() if each}
    if len(files) < len(read):
        return  # a dry run has not read their labels
    collection = find_objects(context, settings, [each.objects for each in files.values()])
    path = context.files.locate_one(settings.vocabulary) if settings.vocabulary else None
    vocabulary = read_vocabulary(path, list(collection.shapes), collection.available)
    objects = prepare_objects(context, settings, collection)
    names = {category: [member.name for member in members] for category, members in objects.items()}
    ratings = (
        _ratings(context, settings.ratings, vocabulary, names, collection.available)
        if settings.ratings
        else None
    )
    adjectives = sorted({word for axes in vocabulary.values() for axis in axes for word in axis.poles})
    found = {name: match_files(name, each, objects, adjectives) for name, each in files.items()}
    found |= embed(context, [name for name in models if name not in files], objects, all_texts(vocabulary))
    if found:
        encoders = {name: found[name] for name in models if name in found}
        embedded = _Embedded(vocabulary, path.name if path else None, names, encoders, ratings)
        options = AuditOptions(context.spec.seed, context.spec.inference.bootstrap, settings.components)
        yield Case({}, {"embedded": embedded, "settings": GivenRecord(options)})


def _ratings(
    context: RunContext,
    pattern: str,
    vocabulary: Vocabulary,
    objects: Mapping[str, Sequence[str]],
    categories: Sequence[str],
) -> Hashed:
    path = context.files.locate_one(pattern)
    assert context.spec.audit is not None
    rows, left_out = read_ratings(path, vocabulary, objects, categories, context.spec.audit.missing)
    others = f", leaving out {listing(left_out, 5)}, which the audit does not use" * bool(left_out)
    context.say(
        f"  Ratings: {len(rows):,} judgements on {rows['category', 'axis'].n_unique():,} axes{others}"
    )
    return Hashed(rows, Input(hash_value(rows.write_csv()), file=shown_path(path, pattern)))


def _check(study: StudySpec) -> None:
    if study.audit:
        unused = {"resample", "measures", "neighbours", "large_sample", "groups"}
        refuse(study.inference, unused, "a study with an `[audit]`")


@analysis(
    "audit",
    version=3,
    title="The audit's statistics",
    tables=[f"audit_{name}" for name in _TABLES],
    cases=_all_encoders,
    check=_check,
)
def audit(embedded: tuple[Vocabulary, dict[str, int], Iterator[Category]], settings: AuditOptions) -> Outputs:
    vocabulary, features, categories = embedded
    encoders = pl.DataFrame({"encoder": list(features), "features": list(features.values())})
    return analyse(categories, vocabulary, settings) | {"audit_encoders": encoders}


def _rated(pairings: Pairings) -> Iterator[Case]:
    for result in pairings.results["audit"]:
        if ratings := result.case.arguments["embedded"].ratings:
            tables = StoredTables([result.finished], ["audit_projections", "audit_convergence"])
            yield Case(
                {},
                {
                    "ratings": ratings,
                    "audited": tables,
                    "settings": GivenRecord(resampling_of(pairings.study)),
                },
            )


@analysis(
    "audit-validity",
    version=1,
    title="Encoders against people",
    tables=["audit_validity", "audit_validity_trend"],
    cases=_rated,
    after=["audit"],
)
def validity(ratings: pl.DataFrame, audited: list[Outputs], settings: Resampling) -> Outputs:
    (tables,) = audited
    return stats.validate_axes(ratings, tables["audit_projections"], tables["audit_convergence"], settings)
