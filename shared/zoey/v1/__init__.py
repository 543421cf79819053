"""The gRPC contract, generated from proto/zoey/v1/ by `make proto`."""
