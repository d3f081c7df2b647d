"""Every key that asks for an analysis is used or refused: what it needs is checked against the targets."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from alignbase.errors import InputError, listing
from alignbase.ingest.study.spec import StudySpec
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.forms import Form
from alignbase.labelled.items import MIN_ITEMS


@dataclass(frozen=True)
class TargetOutline:
    """What is known of a target once its files are read, before any model runs."""

    spec: TargetSpec
    forms: Collection[Form]
    n_participants: int
    has_raters: bool = False
    people: tuple[str, ...] = ()
    is_only_classified: bool = False

    @property
    def has_time(self) -> bool:
        return "movies" in self.forms or "epochs" in self.forms

    def __str__(self) -> str:
        if self.is_only_classified:
            kind = f"has fewer than {MIN_ITEMS} items, and so can only be classified"
        elif self.has_time:
            kind = "changes over time, unless it gets a `window`"
        elif self.spec.model:
            kind = "is a model's layer"
        else:
            key = next(
                key for key in ("rdms", "responses", "time_series", "triplets") if getattr(self.spec, key)
            )
            kind = f"has `{key}`"
            if self.n_participants == 1 and not self.spec.triplets:
                kind += " of one participant"
        return f"{self.spec.name!r} {kind}"


@dataclass(frozen=True)
class Need:
    """What one key of the study needs, in order to have any effect.

    Attributes
    ----------
    key : str
        The key, as a message names it.
    what : str
        The targets that it is for, in words.
    suits : callable
        Whether a target is one of those.
    named : callable, optional
        Whether the key names a target. All that it names must suit it. Without this, one target is enough.
    takes_vectors : bool
        Whether it is of no use to a model that has only ready-made RDMs.
    """

    key: str
    what: str
    suits: Callable[[TargetOutline], bool]
    named: Callable[[TargetOutline], bool] | None = None
    takes_vectors: bool = False

    @classmethod
    def of_form(
        cls,
        key: str,
        form: Form,
        named: Callable[[TargetOutline], bool] | None = None,
        takes_vectors: bool = False,
    ) -> "Need":
        return cls(key, _TARGETS[form], lambda target: form in target.forms, named, takes_vectors)


_TARGETS: dict[Form, str] = {
    "embeddings": "responses or embeddings at one time",
    "trials": "responses at one time",
    "epochs": "responses over time",
    "rdms": "RDMs or responses at one time",
    "movies": "RDMs or responses over time",
    "triplets": "triplets",
    "time_series": "`time_series`",
    "channels": "responses at one time, or `time_series`",
}


def check_needs(
    needs: Iterable[Need], study: StudySpec, say: Callable[[str], None], targets: Sequence[TargetOutline]
) -> None:
    """Refuse a key that would have no effect, and say which targets and models each other key leaves out."""
    for need in needs:
        concerned = [target for target in targets if not need.named or need.named(target)]
        unfit = [target for target in concerned if not need.suits(target)]
        if (unfit and need.named) or (len(unfit) == len(concerned) and not need.named):
            found = "; ".join(list(dict.fromkeys(map(str, unfit)))[:5]) or "the study has no target"
            raise InputError(f"{need.key} is for targets with {need.what}, but {found}.")
        ready_made = [name for name, model in study.models.items() if model.rdms and need.takes_vectors]
        if len(ready_made) == len(study.models):
            raise InputError(f"{need.key} needs a model with vectors, and all here are ready-made `rdms`.")
        if unfit:
            names = listing(dict.fromkeys(target.spec.name for target in unfit))
            say(f"  {need.key} leaves out {names}: it is for targets with {need.what}")
        if ready_made and not need.named:
            say(f"  {need.key} leaves out {listing(ready_made)}: it needs vectors, not ready-made RDMs")
