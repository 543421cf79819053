"""Kill, freeze and cut off the services at random, and check that they still end with the same model.

    python tests/soak.py [--faults 100] [--seed 0]

Rounds take turns. One learns files, and must equal `zoey train` on them. The next learns what a client feeds, with
retries, and must equal a model that learnt each acknowledged text once. In the third the client also rolls back and
forgets, and no checkpoint, history or warehouse may keep what it had forgotten.
"""

import argparse
import random
import signal
import tempfile
import threading
import time
from pathlib import Path
from pydoc_data.topics import topics

from cluster import Cluster, Wire, eventually
from gpt2 import decode
from test_warehouse import read_all

import zoey
from zoey.errors import ServiceError

KINDS = ["files", "feeds", "undoing"]
NAMES = ["trainer", "teacher", "checkpoint", "decoder", "decoder2"]
FAULTS = [(kind, name) for kind in ("kill", "freeze") for name in NAMES] + [("cut", ""), ("stall", "")]
SWARM = {"swarm_every": 4, "set": ["mutation.window=5"]}
TEXT = "".join(topics[name] for name in sorted(topics))


def strike(cluster, wire, kind, name, chance):
    seconds = chance.uniform(0.2, 3)  # on either side of the peers' patience
    if kind == "kill":
        cluster.kill(name)
        cluster.start(name)
    elif kind == "freeze":
        cluster.processes[name].send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        cluster.processes[name].send_signal(signal.SIGCONT)
    else:
        wire.stalled = kind == "stall"
        time.sleep(seconds * wire.stalled)
        wire.cut()


def secret_of(number):
    return decode(random.Random(number).choices(range(1000, 20_000), k=30))


def holds(model, secret):
    return model.score([secret])[0].perplexity < 500


def undo(cluster, feed, fed, forgotten):
    """Feed a secret and a mistake, take the mistake back, and then forget the secret, across that rollback."""

    def insist(name, method, /, **fields):
        def attempt():
            try:
                return cluster.call(name, method, timeout=20, **fields)
            except ServiceError as error:
                assert error.code not in ("FAILED_PRECONDITION", "NOT_FOUND", "INTERNAL"), error
                raise

        return eventually(attempt)

    cluster.feed(secret := secret_of(len(fed)), repeat=10, timeout=2)
    feed(wait=True)
    name = insist("checkpoint", "Pin", name=insist("checkpoint", "List").checkpoints[0].name).name
    cluster.feed(f"A mistake, number {len(fed)}.", repeat=50, wait=True, timeout=10)
    insist("trainer", "Rollback", name=name)
    insist("checkpoint", "Pin", name=name, unpin=True)
    feed()
    insist("teacher", "Forget", id=secret[:100], wait=True)
    forgotten.append(secret)


def soak(folder, faults, chance, kind):
    """Returns how many faults fell while there was still something to learn."""
    expected, fed, done = zoey.Organism("1MiB", config={"mutation.window": 5}), [], threading.Event()
    feeding, forgotten, failures = kind != "files", [], []
    (files := folder / "files").mkdir(parents=True)
    for number in range(0 if feeding else 6 * len(faults)):
        (files / f"{number:03}.txt").write_text(TEXT[chance.randrange(len(TEXT) // 4) :] * 2)

    def feed(wait=False):
        text = f"{len(fed)} " + TEXT[(start := len(fed) * 997 % 300_000) : start + 30_000 * (len(fed) % 3) + 50]
        cluster.feed(text, repeat=1 + len(fed) % 2, wait=wait, timeout=10 if wait else 2)
        fed.append([text] * (1 + len(fed) % 2))
        time.sleep(0.05)

    def await_progress(before):
        eventually(lambda: cluster.status("trainer").tokens_seen != before or failures or finished(cluster, feeding))

    def keep_feeding():
        try:
            while not done.is_set():
                undo(cluster, feed, fed, forgotten) if kind == "undoing" else feed()
        except Exception as error:
            failures.append(error)

    with (
        Cluster(folder / "run", peer_timeout=2) as cluster,
        Wire(cluster.ports["link2"], cluster.ports["link"]) as wire,
    ):
        for name in NAMES[1:]:
            inputs = [files] if name == "teacher" and not feeding else []
            history = {"history": folder / "history", "history_every": 0.5} if name == "checkpoint" else {}
            cluster.start(name, *inputs, trainer=f"tcp://{cluster.address('link2')}", **history)
        cluster.start("trainer", size="1MiB", save_every=0.5, publish_every=0.5, metrics_every=3, **SWARM)
        feeder, felt = threading.Thread(target=keep_feeding if feeding else None), 0
        feeder.start()
        try:
            for fault, name in faults:
                if chance.random() < 0.7:  # the others fall on services that are still recovering
                    await_progress(cluster.status("trainer").tokens_seen)
                time.sleep(chance.uniform(0, 0.5))
                felt += not finished(cluster, feeding)
                strike(cluster, wire, fault, name, chance)
        finally:
            done.set()
            feeder.join()
        if failures:
            raise failures[0]
        while not (feeding or finished(cluster, feeding)):  # a slow machine may take long, but must not stall
            await_progress(cluster.status("trainer").tokens_seen)
        cluster.finish()
        assert [name for name, process in cluster.processes.items() if process.poll() is not None] == []

    for inputs in fed if feeding else [files]:
        expected.train(inputs, swarm_every=SWARM["swarm_every"])
    actual = zoey.Organism.load(folder / "run").info()
    assert actual.tokens_seen == expected.tokens_seen > 0
    assert actual.digest == expected.info().digest
    assert bool(forgotten) == (kind == "undoing")
    for path in [*folder.glob("run/checkpoints/*.zoey"), *folder.glob("history/*.zoey")]:
        assert not any(holds(zoey.Organism.load(path), secret) for secret in forgotten), path
    assert not {*forgotten} & {record.text for record in read_all(folder / "run/warehouse")}
    return felt


def finished(cluster, feeding):
    sources = cluster.status("teacher").sources
    return not feeding and len(sources) > 1 and sources[0].learnt


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance, total, rounds = random.Random(options.seed), 0, 0
    while total < options.faults:
        with tempfile.TemporaryDirectory() as scratch:
            total += soak(Path(scratch), chance.choices(FAULTS, k=10), chance, KINDS[rounds % len(KINDS)])
        rounds += 1
        print(f"the same model after {total} faults during learning", flush=True)
