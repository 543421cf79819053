"""The gateway: HTTP in front of the other services, which it calls as any gRPC client would."""
