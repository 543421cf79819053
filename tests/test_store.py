import io
import json
import zipfile

import numpy as np
import pytest

import zoey
from zoey import ModelError, Organism
from zoey.resuming import ledger
from zoey.resuming.fingerprint import Fingerprint
from zoey.sparse import Layout
from zoey.store import archive


def rewrite(path, **changes):
    with path.open("rb") as file:
        packed = archive.Archive(file)
    buffer = io.BytesIO()
    archive.write(buffer, packed.arrays(), json.dumps(json.loads(packed.json) | changes).encode())
    path.unlink()
    path.write_bytes(buffer.getvalue())


def test_the_file_is_a_zip_of_aligned_arrays(model_file, trained):
    with zipfile.ZipFile(model_file) as plain:
        assert plain.testzip() is None
        names = ["cells", "unigram", "mixer", "rows", "programs", "worth", "wear", "placed"]
        assert plain.namelist() == [*(f"{name}.npy" for name in names), "organism.json"]
        assert json.loads(plain.read("organism.json"))["tokens_seen"] == trained.tokens_seen
    with np.load(model_file) as arrays, model_file.open("rb") as file:
        for name, mapped in archive.Archive(file).arrays().items():
            assert mapped.ctypes.data % 64 == 0
            np.testing.assert_array_equal(mapped, arrays[name])


def test_loading_changes_nothing(model_file, trained):
    before, loaded = model_file.read_bytes(), Organism.load(model_file)
    assert loaded.info() == trained.info()
    assert loaded.predict("The value of", 100) == trained.predict("The value of", 100)
    loaded.train(["more text"])
    assert model_file.read_bytes() == before


def fill(record, files):
    """A ledger with so many files, and too much of everything else, in its longest numbers."""
    large, half = [2**64 - 1 - n for n in range(200)], [2**32 - 1 - n for n in range(files + 200)]
    entries = [ledger.Entry(Fingerprint(n << 32, *[n] * 7), n, n) for n in half[:files]]
    record.apply(ledger.Change(entries=ledger.pack_entries(entries)))
    record.begun = dict.fromkeys(half[:200], ledger.Begun(half[0], half[0], 2**50, 2**30, half[0], 2**50, half[0]))
    record.listed = dict.fromkeys(large, ledger.Listed(2**40, large[0], large[0]))
    record.shards = {(2**20 - n, 2**20): large[0] for n in range(200)}
    record.warehouses = dict.fromkeys(large, (2**40, 2**28, 2**24))
    record.spells = [(half[0], 2**62)] * 200


@pytest.mark.parametrize("overflowing", [False, True])
@pytest.mark.parametrize("size", [256 << 10, 300_001, 1 << 20, 4 << 20, 16 << 20])
@pytest.mark.parametrize("config", [{}, {"swarm.dsl": 64, "swarm.brainfuck": 64, "gates.margin": 1 / 3}])
def test_the_file_stays_within_its_size_when_every_part_is_full(tmp_path, size, config, overflowing):
    model = Organism(size, seed=2**63 - 1, config=config)
    files = 30_000 if overflowing else model._state.ledger.room * 3 // 4 // 44
    state = model._state
    state.tokens_seen = state.windows_seen = 2**62
    classic = model.classic
    classic.step, classic.map.acc[:], state.swarm_every = 2**62, -32767, 2**32
    classic.best_score, classic.eval_best_acc = 10 / 3, 1 / 3
    for agent in classic.swarm.agents()[2:]:
        classic.swarm.replace(agent.index, "out = bundle(ctx, ctx, ctx);" * 12 if agent.kind == "dsl" else "+" * 128)
    classic.swarm.scores = [-1.2345678901234567e-10] * len(classic.swarm.scores)
    fill(state.ledger, files)
    state.origin = 2**64 - 1
    model.describe("d" * 900, "l" * 90)
    model.save(tmp_path / "model.zoey")
    assert 0.85 * size < (tmp_path / "model.zoey").stat().st_size <= size


@pytest.mark.parametrize("budget", [1 << 28, 1 << 30, 4 << 30])
def test_large_layouts_use_their_budget(budget):
    assert 0.98 * budget < 4 * Layout.within(budget, 50257).cells < budget


def test_any_flipped_bit_or_truncation_is_refused(tmp_path):
    Organism("256KiB").save(path := tmp_path / "model.zoey")
    good, random = path.read_bytes(), np.random.default_rng(0)
    for place in [*range(260), *random.integers(len(good), size=100), *range(len(good) - 400, len(good))]:
        flipped = bytearray(good)
        flipped[place] ^= 1 << random.integers(8)
        for data in (flipped, good[:place]):
            path.write_bytes(data)
            with pytest.raises(ModelError, match="not a sound Zoey model"):
                Organism.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tokenizer": "other", "tokenizer_fingerprint": None}, "tokenizer"),
        ({"tokenizer_fingerprint": "0" * 16}, "lacks its tokenizer"),
        ({"tokens_seen": "many"}, "tokens_seen"),
        ({"layout": {"token_cells": 1 << 20, "group_cells": 1 << 16, "k1_width": 64, "k2_width": 32}}, "its layout"),
        ({"layout": {"token_cells": 4096, "group_cells": 1 << 16, "k1_width": 64, "k2_width": 32}}, "too small"),
    ],
)
def test_a_sealed_file_must_still_make_sense(model_file, changes, message):
    rewrite(model_file, **changes)
    with pytest.raises(ModelError, match=message):
        Organism.load(model_file)


def test_save_never_replaces_another_kind_of_file(tmp_path, trained):
    (path := tmp_path / "thesis.txt").write_text("Chapter one")
    with pytest.raises(ModelError):
        trained.save(path)
    assert path.read_text() == "Chapter one"


def test_saving_keeps_links_and_permissions_and_leaves_nothing_behind(tmp_path, model_file):
    model_file.chmod(0o600)
    (link := tmp_path / "link.zoey").symlink_to(model_file)
    with Organism.open(link) as model:
        with pytest.raises(ModelError, match="another trainer"):
            model.save(tmp_path / "copy.zoey")
            Organism("1MiB").save(model_file)
        model.train(["more"])
    assert link.is_symlink()
    assert Organism.load(model_file).tokens_seen == model.tokens_seen
    assert model_file.stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy.zoey", "link.zoey", "model.zoey"]


@pytest.mark.parametrize("options", [{"size": "2MiB"}, {"seed": 5}])
def test_size_and_seed_are_for_life(model_file, options):
    with pytest.raises(zoey.OptionError, match="for life"), Organism.open(model_file, **options):
        pass
