"""The study file's `[participants]`."""

from pydantic import Field

from alignbase.ingest.study.fields import Codes, Name, Table


class ParticipantsSpec(Table):
    file: str = Field(description="A table with a row of facts for each participant, as in BIDS.")
    column: str = Field("participant_id", min_length=1, description="The header of the participants' ids.")
    missing: dict[Name, Codes] | Codes | None = Field(
        None, description="What stands for no value besides n/a and a blank, in all columns or by column."
    )

    def missing_in(self, column: str) -> Codes | None:
        return self.missing.get(column) if isinstance(self.missing, dict) else self.missing
