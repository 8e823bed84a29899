"""Members, invites, rounds and agreements."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "owner",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("serving", sa.Boolean, nullable=False),
    )
    op.create_table(
        "members",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("role", sa.String, nullable=False),
        sa.Column("public_key", sa.LargeBinary, nullable=False),
        sa.Column("revoked", sa.Boolean, nullable=False),
    )
    active = sa.text("NOT revoked")
    op.create_index(
        "active_names",
        "members",
        ["name"],
        unique=True,
        sqlite_where=active,
        postgresql_where=active,
    )
    op.create_index("by_revoked", "members", ["revoked"])
    op.create_table(
        "invites",
        sa.Column("token_sha256", sa.LargeBinary, primary_key=True),
        sa.Column("name", sa.String, nullable=False, unique=True),
        sa.Column("role", sa.String, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_table(
        "rounds",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("started", sa.Double, nullable=False, index=True),
        sa.Column("running", sa.Boolean, nullable=False, index=True),
        sa.Column("outcome", sa.LargeBinary, nullable=False),
        sa.Column("estimate", sa.LargeBinary),
        sa.Column("groups", sa.LargeBinary, nullable=False),
        sa.Column("words", sa.LargeBinary),
    )
    op.create_table(
        "agreements",
        sa.Column("round", sa.String, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("senders", sa.LargeBinary, nullable=False),
    )
