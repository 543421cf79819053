"""The decoder service: it answers cleanup jobs, and serves the latest snapshot."""
