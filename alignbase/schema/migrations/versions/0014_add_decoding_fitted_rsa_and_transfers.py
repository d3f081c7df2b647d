"""Add decoding, fitted RSA and transfers"""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "confusions",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("job_key", sa.String(), nullable=True),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("input", sa.String(), nullable=False),
        sa.Column("condition", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("true_class", sa.String(), nullable=False),
        sa.Column("predicted_class", sa.String(), nullable=False),
        sa.Column("share", sa.Double(), nullable=True),
        sa.Column("n", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "decoding_fits",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("job_key", sa.String(), nullable=True),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("input", sa.String(), nullable=False),
        sa.Column("condition", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("measure", sa.String(), nullable=False),
        sa.Column("layer", sa.BigInteger(), nullable=False),
        sa.Column("participant", sa.String(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("accuracy", sa.Double(), nullable=True),
        sa.Column("chance", sa.Double(), nullable=True),
        sa.Column("rank_accuracy", sa.Double(), nullable=True),
        sa.Column("two_vs_two", sa.Double(), nullable=True),
        sa.Column("n_classes", sa.BigInteger(), nullable=True),
        sa.Column("n_channels", sa.BigInteger(), nullable=False),
        sa.Column("n_folds", sa.BigInteger(), nullable=False),
        sa.Column("n_held_out", sa.BigInteger(), nullable=False),
        sa.Column("n_groups", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "generalization_cells",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("job_key", sa.String(), nullable=True),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("input", sa.String(), nullable=False),
        sa.Column("condition", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("measure", sa.String(), nullable=False),
        sa.Column("layer", sa.BigInteger(), nullable=False),
        sa.Column("training_time", sa.Double(), nullable=False),
        sa.Column("testing_time", sa.Double(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("chance", sa.Double(), nullable=True),
        sa.Column("p", sa.Double(), nullable=True),
    )
    op.create_table(
        "mixture_weights",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("job_key", sa.String(), nullable=True),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("input", sa.String(), nullable=False),
        sa.Column("condition", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("layer", sa.BigInteger(), nullable=False),
        sa.Column("layer_name", sa.String(), nullable=True),
        sa.Column("weight", sa.Double(), nullable=True),
        sa.Column("lowest", sa.Double(), nullable=True),
        sa.Column("highest", sa.Double(), nullable=True),
    )
    op.create_table(
        "participant_courses",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("job_key", sa.String(), nullable=True),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("input", sa.String(), nullable=False),
        sa.Column("condition", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("measure", sa.String(), nullable=False),
        sa.Column("controls", sa.String(), nullable=False),
        sa.Column("layer", sa.BigInteger(), nullable=False),
        sa.Column("participant", sa.String(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
    )
    op.create_table(
        "transfers",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("condition", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("trained_condition", sa.String(), nullable=False),
        sa.Column("trained_target", sa.String(), nullable=False),
        sa.Column("n_linked", sa.BigInteger(), nullable=True),
    )
    op.add_column("banded_fits", sa.Column("residual_r", sa.Double(), nullable=True))
    op.add_column("controlled_fits", sa.Column("residual_r", sa.Double(), nullable=True))
    op.add_column("scores", sa.Column("chance", sa.Double(), nullable=True))
    op.add_column("scores", sa.Column("plain_score", sa.Double(), nullable=True))
    op.add_column("scores", sa.Column("gain_ci_low", sa.Double(), nullable=True))
    op.add_column("scores", sa.Column("gain_ci_high", sa.Double(), nullable=True))
    op.add_column("scores", sa.Column("p_gain", sa.Double(), nullable=True))
    op.add_column("time_scores", sa.Column("chance", sa.Double(), nullable=True))
    for table in ("map_peaks", "time_ceilings"):
        op.execute(f"ALTER TABLE {table} ADD COLUMN measure VARCHAR DEFAULT 'spearman'")
        op.execute(f"ALTER TABLE {table} ALTER COLUMN measure DROP DEFAULT")
        op.execute(f"ALTER TABLE {table} ALTER COLUMN measure SET NOT NULL")
