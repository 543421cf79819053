"""Hosts and ports."""

import ipaddress
import secrets
import socket

# Under zoey up, each service's place after --port. Further decoders count on.
OFFSETS = {"Trainer": 0, "Teacher": 1, "Checkpoints": 2, "Decoder": 3}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def can_listen(host: str, port: int) -> bool:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError, OverflowError:
        return False
    return True


def free_ports(count: int) -> int:
    """The first of some ports in a row on loopback, below those that the system gives out."""
    while True:
        first = secrets.choice(range(30_000, 32_700 - count))
        if all(can_listen("127.0.0.1", port) for port in range(first, first + count)):
            return first


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
