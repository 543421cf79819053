"""The checkpoint service: it verifies and keeps snapshots, here and in a history."""
