"""Add designs and copies"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "designs",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("job_key", sa.String(), nullable=True),
        sa.Column("condition", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("unit", sa.String(), nullable=False),
        sa.Column("n_units", sa.BigInteger(), nullable=False),
        sa.Column("n_items", sa.BigInteger(), nullable=False),
        sa.Column("grouped_by", sa.String(), nullable=True),
        sa.Column("n_copies", sa.BigInteger(), nullable=False),
        sa.Column("compared_pairs", sa.String(), nullable=False),
        sa.Column("permuted", sa.String(), nullable=False),
        sa.Column("held_constant", sa.String(), nullable=True),
        sa.Column("cross_validated", sa.Boolean(), nullable=False),
        sa.Column("n_folds", sa.BigInteger(), nullable=True),
        sa.Column("n_held_out_units", sa.BigInteger(), nullable=True),
        sa.Column("gap", sa.BigInteger(), nullable=True),
        sa.Column("intercepts", sa.BigInteger(), nullable=True),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("summary", sa.String(), nullable=False),
    )
    op.add_column("items", sa.Column("copy_of", sa.String(), nullable=True))
