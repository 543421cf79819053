"""All that the services share: messages, links, snapshots in transit, settings, and the gRPC base."""

import os

# gRPC's own log lines would stand beside errors that already name the cause.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
