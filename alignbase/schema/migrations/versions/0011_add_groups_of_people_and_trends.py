"""Add groups of people and trends"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "contrast_values",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("job_key", sa.String(), nullable=True),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("variant", sa.String(), nullable=False),
        sa.Column("side", sa.String(), nullable=False),
        sa.Column("participant", sa.String(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
    )
    op.create_table(
        "planned_trends",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("job_key", sa.String(), nullable=True),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("side", sa.String(), nullable=False),
        sa.Column("variable", sa.String(), nullable=False),
        sa.Column("across", sa.String(), nullable=False),
        sa.Column("measure", sa.String(), nullable=False),
        sa.Column("rho", sa.Double(), nullable=True),
        sa.Column("ci_low", sa.Double(), nullable=True),
        sa.Column("ci_high", sa.Double(), nullable=True),
        sa.Column("p", sa.Double(), nullable=True),
        sa.Column("p_items", sa.Double(), nullable=True),
        sa.Column("p_participants", sa.Double(), nullable=True),
        sa.Column("n", sa.BigInteger(), nullable=True),
        sa.Column("n_left_out", sa.BigInteger(), nullable=True),
        sa.Column("reason", sa.String(), nullable=True),
    )
    op.create_table(
        "trend_values",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("job_key", sa.String(), nullable=True),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("point", sa.String(), nullable=False),
        sa.Column("amount", sa.Double(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
    )
    op.add_column("planned_contrasts", sa.Column("compared", sa.String(), nullable=True))
    op.add_column("planned_contrasts", sa.Column("n_participants_a", sa.BigInteger(), nullable=True))
    op.add_column("planned_contrasts", sa.Column("n_participants_b", sa.BigInteger(), nullable=True))
