-- A store as the first release leaves it, in SQL that both databases read once BLOB is renamed.
-- Never change this file: it stands for stores that already exist.
CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
CREATE TABLE owner (id VARCHAR NOT NULL PRIMARY KEY, serving BOOLEAN NOT NULL);
CREATE TABLE members (
    id VARCHAR NOT NULL PRIMARY KEY, name VARCHAR NOT NULL, role VARCHAR NOT NULL,
    public_key BLOB NOT NULL, revoked BOOLEAN NOT NULL
);
CREATE UNIQUE INDEX active_names ON members (name) WHERE NOT revoked;
CREATE INDEX by_revoked ON members (revoked);
CREATE TABLE invites (
    token_sha256 BLOB NOT NULL PRIMARY KEY, name VARCHAR NOT NULL UNIQUE, role VARCHAR NOT NULL,
    expires DOUBLE NOT NULL
);
CREATE TABLE rounds (
    id VARCHAR NOT NULL PRIMARY KEY, started DOUBLE NOT NULL, running BOOLEAN NOT NULL,
    outcome BLOB NOT NULL, estimate BLOB, groups BLOB NOT NULL, words BLOB
);
CREATE INDEX ix_rounds_started ON rounds (started);
CREATE INDEX ix_rounds_running ON rounds (running);
CREATE TABLE agreements (
    round VARCHAR NOT NULL, position INTEGER NOT NULL, senders BLOB NOT NULL,
    PRIMARY KEY (round, position)
);
INSERT INTO alembic_version VALUES ('0001');
INSERT INTO owner VALUES ('hub', FALSE);
INSERT INTO members VALUES ('old', 'ada', 'node', x'01', TRUE), ('new', 'ada', 'node', x'02', FALSE);
INSERT INTO rounds VALUES ('r', 1.5, FALSE, x'0a030a0172', x'000000000000f03f', x'', x'07')
