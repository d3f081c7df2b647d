"""Add meshes and the correction over regions"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "region_tests",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("job_key", sa.String(), nullable=True),
        sa.Column("atlas", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("input", sa.String(), nullable=False),
        sa.Column("condition", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("measure", sa.String(), nullable=False),
        sa.Column("layer", sa.BigInteger(), nullable=False),
        sa.Column("p", sa.Double(), nullable=True),
        sa.Column("p_best", sa.Double(), nullable=True),
    )
    op.add_column("map_peaks", sa.Column("space", sa.String(), nullable=True))
    op.add_column("map_peaks", sa.Column("hemisphere", sa.String(), nullable=True))
    op.add_column("map_peaks", sa.Column("vertex", sa.BigInteger(), nullable=True))
    op.add_column("map_peaks", sa.Column("structure", sa.String(), nullable=True))
    op.add_column("map_peaks", sa.Column("region", sa.String(), nullable=True))
    op.add_column("targets", sa.Column("atlas", sa.String(), nullable=True))
