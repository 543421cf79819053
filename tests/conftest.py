import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics

import pytest
from cluster import Cluster
from hypothesis import settings

import zoey

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
ZOEY = [str(Path(sys.executable).with_name("zoey"))]


@pytest.fixture(scope="session")
def english():
    return [topics[name].rstrip("\n") + "\n." for name in sorted(topics)]


@pytest.fixture(scope="session")
def trained(english):
    """Small enough that its buckets fill. Tests must not train it further."""
    model = zoey.Organism("1MiB")
    model.train(english[5:])
    return model


@pytest.fixture
def model_file(trained, tmp_path):
    trained.save(tmp_path / "model.zoey")
    return tmp_path / "model.zoey"


@pytest.fixture(scope="session")
def data():
    if "ZOEY_TEST_DATA" not in os.environ:
        pytest.skip("ZOEY_TEST_DATA does not name a folder with corpora/ and conformance/")
    return Path(os.environ["ZOEY_TEST_DATA"])


def write_records(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def run(*arguments, status=0, **options):
    done = subprocess.run([*ZOEY, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, done.stderr
    return done


def run_code(language, code, folder, statuses=(0,)):
    """A block of the docs, as a user with this environment would paste it. Returns what it prints."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = ["bash", "-e"] if language == "sh" else [sys.executable]
    (script := folder / "pasted").write_text(code)
    done = subprocess.run([*command, script], cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode in statuses, (code, done.stderr)
    return done.stdout


def error_of(*arguments, status=1, **options):
    """The one line that a failing command prints."""
    done = run(*arguments, status=status, **options)
    (line,) = [line for line in done.stderr.splitlines() if "compiling" not in line]
    assert line.startswith("zoey: error: ")
    assert not done.stdout
    return line


def digest(path):
    return zoey.Organism.load(path).info().digest


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "run") as running:
        yield running


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on the PATH; .ci/run installs it")
