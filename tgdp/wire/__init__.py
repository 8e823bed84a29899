"""The wire contract, and the gRPC plumbing that both daemons and the client share."""

PROTOCOL_VERSION = 1
