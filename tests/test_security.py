"""Settings, the secret and TLS."""

import os
import subprocess
import sys
import time

import grpc
import pytest
import zmq
from cluster import Cluster, Wire, eventually, flags
from conftest import error_of, run, tool
from test_protocol import Peer
from test_services import health

from zoey import OptionError
from zoey.errors import ServiceError
from zoey.settings import TEACHER, Settings
from zoey.wire import sockets
from zoey.wire.client import Client
from zoey.wire.process import parse
from zoey.wire.secret import service_secret

SECRET = "correct horse battery staple"


@pytest.fixture
def secret_file(tmp_path):
    (tmp_path / "secret").write_text(f"{SECRET}\r\n")
    return tmp_path / "secret"


def test_flags_win_over_variables(monkeypatch):
    for name, value in {"PORT": "7", "LINES": "true", "INPUTS": "a 'b c'", "DIR": "x", "FIELD": ""}.items():
        monkeypatch.setenv(f"ZOEY_{name}", value)
    expected = Settings(port=7, lines=True, inputs=["a", "b c"], dir="-y", leave_out=["p", "q"])
    assert parse("teacher", TEACHER, flags(dir="-y", leave_out=["p", "q"], threads=None)) == expected
    monkeypatch.setenv("ZOEY_PORT", "tcp://somewhere")
    with pytest.raises(OptionError, match="--port"):
        parse("teacher", TEACHER, [])


def test_listening_beyond_loopback_needs_a_secret_or_trust(monkeypatch, secret_file):
    for host in ("0.0.0.0", "::", "example"):
        with pytest.raises(OptionError, match="--trusted-network"):
            service_secret(Settings(host=host))
        assert service_secret(Settings(host=host, trusted_network=True)) is None
        assert service_secret(Settings(host=host, secret_file=str(secret_file))) == SECRET
    assert [service_secret(Settings(host=host)) for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    monkeypatch.setenv("ZOEY_SECRET", "short")
    with pytest.raises(OptionError, match="16"):
        service_secret(Settings())


@pytest.mark.parametrize("service", ["trainer", "teacher", "checkpoint", "decoder"])
def test_each_service_refuses_to_start_unprotected(service, tmp_path):
    environment = os.environ | {"ZOEY_HOST": "0.0.0.0"}
    done = subprocess.run(
        [sys.executable, "-m", f"zoey_{service}"],
        env=environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "ZOEY_SECRET" in done.stderr


def test_a_busy_port_or_folder_is_refused(cluster):
    cluster.start("teacher")
    cluster.feed("up")
    for settings, cause in (({"port": cluster.ports["teacher"]}, "in use"), ({"lines": True}, "another teacher")):
        assert cluster.start("teacher2", **settings).wait(60) == 2
        assert cause in cluster.log("teacher2")
        cluster.kill("teacher2")


def test_the_secret_guards_both_kinds_of_port(tmp_path, secret_file):
    with (
        Cluster(tmp_path / "run", secret_file=secret_file) as cluster,
        Wire(cluster.ports["link2"], cluster.ports["link"]) as wire,
    ):
        cluster.start("trainer", size="1MiB")
        cluster.start("checkpoint")
        cluster.start("teacher", trainer=f"tcp://{cluster.address('link2')}")
        cluster.feed("private", wait=True)
        assert b"CURVE" in wire.carried
        assert b"Heartbeat" not in wire.carried

        (tmp_path / "wrong").write_text("x" * 20)
        for file in (None, tmp_path / "wrong"):
            with Client("Trainer", cluster.address("trainer"), file) as client:
                assert health(client.channel) == "SERVING"
                for attempt in (lambda: client.call("Pause"), lambda: next(client.stream("Watch"))):
                    with pytest.raises(ServiceError, match="needs the secret"):
                        attempt()
        assert cluster.status("trainer").refused["unauthenticated"] == 4
        assert "secret" in error_of("pull", cluster.address("checkpoint"), "-o", tmp_path / "a.zoey")
        run("pull", cluster.address("checkpoint"), "-o", tmp_path / "a.zoey", env=os.environ | {"ZOEY_SECRET": SECRET})

        # Even with the trainer's public key, a stranger's own key pair does not get in.
        public, private = zmq.curve_keypair()
        server = zmq.curve_public(sockets._key(SECRET, "trainer"))
        for options in ({}, {"curve_publickey": public, "curve_secretkey": private, "curve_serverkey": server}):
            before = cluster.status("trainer").refused["unauthenticated"]
            with Peer(cluster.address("link"), **options) as stranger:
                stranger.send("ReaderOffer", name="stranger")
                eventually(lambda: cluster.status("trainer").refused["unauthenticated"] > before)  # noqa: B023
                time.sleep(0.5)
                assert not stranger.socket.poll(0)
                assert "stranger" not in [peer.name for peer in cluster.status("trainer").peers]
        assert all(SECRET not in cluster.log(name) for name in cluster.processes)


def test_tls_with_plaintext_health(cluster, tmp_path, secret_file):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=zoey",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run([tool("openssl"), *request, "-keyout", key, "-out", cert], check=True, capture_output=True)
    cluster.start("teacher", tls_cert=cert, tls_key=key, health_port=cluster.ports["spare"], secret_file=secret_file)
    with Client("Teacher", cluster.address("teacher"), secret_file, tls_ca=cert) as client:
        assert eventually(lambda: client.call("Feed", text="over TLS", id="1")).record == 0
    for port, code in (("teacher", "UNAVAILABLE"), ("spare", "UNIMPLEMENTED")):
        with Client("Teacher", cluster.address(port), secret_file) as plain, pytest.raises(ServiceError) as caught:
            plain.call("Status")
        assert caught.value.code == code
    with grpc.insecure_channel(cluster.address("spare")) as channel:
        eventually(lambda: health(channel) == "SERVING")
