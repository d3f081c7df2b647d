"""Add time series"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "delay_fits",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("job_key", sa.String(), nullable=True),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("input", sa.String(), nullable=False),
        sa.Column("condition", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("layer", sa.BigInteger(), nullable=False),
        sa.Column("delay", sa.Double(), nullable=False),
        sa.Column("r", sa.Double(), nullable=True),
    )
    op.create_table(
        "series_targets",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("job_key", sa.String(), nullable=True),
        sa.Column("condition", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("interval", sa.Double(), nullable=False),
        sa.Column("n_samples", sa.BigInteger(), nullable=False),
        sa.Column("n_runs", sa.BigInteger(), nullable=False),
        sa.Column("delays", sa.String(), nullable=False),
        sa.Column("gap_seconds", sa.Double(), nullable=False),
        sa.Column("whole_runs", sa.Boolean(), nullable=False),
        sa.Column("high_pass", sa.Double(), nullable=True),
        sa.Column("ceiling_from", sa.String(), nullable=True),
    )
    op.add_column("encoding_fits", sa.Column("detrended_r", sa.Double(), nullable=True))
