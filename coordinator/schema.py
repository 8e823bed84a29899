"""The store's tables, as the latest migration leaves them."""

import sqlalchemy as sa

REVISION = "0001"

metadata = sa.MetaData()

# One row: the coordinator that this store belongs to, and whether one may still be serving.
owner = sa.Table(
    "owner",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("serving", sa.Boolean, nullable=False),
)

members = sa.Table(
    "members",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("name", sa.String, nullable=False),
    sa.Column("role", sa.String, nullable=False),
    sa.Column("public_key", sa.LargeBinary, nullable=False),
    sa.Column("revoked", sa.Boolean, nullable=False),
    sa.Index(
        "active_names",
        "name",
        unique=True,
        sqlite_where=sa.text("NOT revoked"),
        postgresql_where=sa.text("NOT revoked"),
    ),
    sa.Index("by_revoked", "revoked"),
)

invites = sa.Table(
    "invites",
    metadata,
    sa.Column("token_sha256", sa.LargeBinary, primary_key=True),
    sa.Column("name", sa.String, nullable=False, unique=True),
    sa.Column("role", sa.String, nullable=False),
    sa.Column("expires", sa.Double, nullable=False),
)

# `outcome` and `groups` are the wire's messages. Long `estimate` and `words` are in a file instead.
rounds = sa.Table(
    "rounds",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("started", sa.Double, nullable=False, index=True),
    sa.Column("running", sa.Boolean, nullable=False, index=True),
    sa.Column("outcome", sa.LargeBinary, nullable=False),
    sa.Column("estimate", sa.LargeBinary),
    sa.Column("groups", sa.LargeBinary, nullable=False),
    sa.Column("words", sa.LargeBinary),
)

agreements = sa.Table(
    "agreements",
    metadata,
    sa.Column("round", sa.String, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("senders", sa.LargeBinary, nullable=False),
)
