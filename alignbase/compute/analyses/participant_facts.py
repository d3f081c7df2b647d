"""The study's `[participants]`, as it applies to each target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from alignbase.compute.sources.files import StudyFiles, shown_path
from alignbase.errors import InputError
from alignbase.ingest.brain.participant_ids import match_ids
from alignbase.ingest.brain.participants import name_parts
from alignbase.ingest.study.fields import Fact
from alignbase.ingest.study.participants_spec import ParticipantsSpec
from alignbase.ingest.study.sections import Section
from alignbase.ingest.study.spec import StudySpec
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.ingest.tables.participant_facts import ParticipantFacts, read_participant_facts

PARTICIPANTS: Section[ParticipantsSpec | None] = Section("participants", ParticipantsSpec | None, None)


@dataclass(frozen=True)
class StudyPeople:
    """Some columns of the table, and its `file` as lineage names it."""

    facts: ParticipantFacts
    file: str

    @classmethod
    def read(
        cls, study: StudySpec, files: StudyFiles, columns: Sequence[str], optional: Sequence[str] = ()
    ) -> "StudyPeople":
        spec = PARTICIPANTS.of(study)
        assert spec is not None
        path = files.locate_one(spec.file)
        return cls(read_participant_facts(path, spec, columns, optional), shown_path(path, spec.file))

    def rows(self, target: TargetSpec, names: Sequence[str]) -> np.ndarray:
        """Find the row of each of a target's participants."""
        ignored = name_parts(f"{target.name} {target.condition or ''}")
        try:
            return np.array(match_ids(names, self.facts.ids, ignored, len(target.exclude_participants)))
        except InputError as error:
            raise InputError(f"{self.facts.path} does not fit target {target.name!r}: {error}") from error

    def chosen(
        self, target: TargetSpec, names: Sequence[str], wanted: Mapping[str, Sequence[Fact]]
    ) -> list[int]:
        """Return the positions of a target's participants who have the wanted facts."""
        positions = np.flatnonzero(self.facts.matching(wanted)[self.rows(target, names)]).tolist()
        if wanted and len(positions) < 2:
            raise InputError(
                f"`participants` leaves {len(positions)} of the {len(names)} in target {target.name!r}, and "
                "a group needs 2. Choose other values, or another `target`"
            )
        return positions
