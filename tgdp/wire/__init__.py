"""The wire contract, and the gRPC plumbing that both daemons and the client share."""

import os

PROTOCOL_VERSION = 1

# Or gRPC prints a line into the analyst's notebook whenever a coordinator stops.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
