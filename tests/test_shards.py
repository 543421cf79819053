"""A document's shard depends on its own file and its place there, and on nothing else."""

import gzip
import json

import pytest
from conftest import error_of, run, write_records
from test_learning_once import many, sentences, tokens
from test_training import train

import zoey
from zoey import Files, Organism


def shards(folder, count=3, **options):
    found = (Files(folder, shard=(index, count), **options).all_documents() for index in range(count))
    return [{"".join(document.parts) for document in each} for each in found]


def test_other_files_names_and_later_lines_move_no_document(tmp_path):
    path = write_records(tmp_path / "m.jsonl", lines := sentences(9))
    (tmp_path / "n.txt").write_text("A whole file.")
    before = shards(tmp_path)
    assert sorted(len(shard - {"A whole file."}) for shard in before) == [3, 3, 3]
    write_records(tmp_path / "a.jsonl", ["An earlier file."])
    (tmp_path / "z.jsonl.gz").write_bytes(gzip.compress(write_records(path, [*lines, "More."]).read_bytes()))
    path.unlink()
    assert [shard - {"An earlier file.", "More."} for shard in shards(tmp_path)] == before


def test_small_files_spread_out(tmp_path):
    assert all(70 < len(shard) < 130 for shard in shards(many(tmp_path, 300)))


def test_a_file_added_between_shards_of_a_filter(tmp_path, model_file):
    (folder := tmp_path / "in").mkdir()
    write_records(folder / "m.jsonl", lines := sentences(10))
    command = ["score", model_file, folder, "-o", out := tmp_path / "out", "--shard"]
    run(*command, "0/2")
    write_records(folder / "a.jsonl", earlier := sentences(5, 1))
    for index in range(2):
        run(*command, f"{index}/2")
    found = [json.loads(line)["text"] for path in out.glob("[!.]*") for line in path.read_text().splitlines()]
    assert sorted(found) == sorted(lines + earlier)
    assert "there twice" in error_of(*command, "0/3")
    assert "there twice" in error_of(*command[:-1])


@pytest.mark.parametrize("change", ["added", "grown"])
def test_text_added_between_shards_of_training(tmp_path, change):
    (folder := tmp_path / "in").mkdir()
    write_records(folder / "m.jsonl", lines := sentences(11))
    parts, more = [tmp_path / f"{index}.zoey" for index in range(2)], sentences(5, 1)
    train(parts[0], Files(folder, shard=(0, 2)))
    write_records(*(folder / "a.jsonl", more) if change == "added" else (folder / "m.jsonl", lines + more))
    train(parts[1], Files(folder, shard=(1, 2)))
    with pytest.raises(zoey.ModelError, match="not all trained on the same files"):
        Organism.merge(parts)
    train(parts[0], Files(folder, shard=(0, 2)))
    (merged := Organism.merge(parts)).save(tmp_path / "merged.zoey")
    assert merged.tokens_seen == tokens(*lines, *more)
    assert train(tmp_path / "merged.zoey", folder).tokens == 0


def test_shards_of_a_file_that_was_reordered_between_them_do_not_merge(tmp_path):
    lines, parts = sentences(10), [tmp_path / f"{index}.zoey" for index in range(2)]
    for index, part in enumerate(parts):
        train(part, Files(write_records(tmp_path / "a.jsonl", lines), shard=(index, 2)))
        lines[4], lines[5] = lines[5], lines[4]
    with pytest.raises(zoey.ModelError, match="not all trained on the same files"):
        Organism.merge(parts)


def test_a_shard_that_gets_no_document_still_merges(tmp_path):
    path, parts = write_records(tmp_path / "a.jsonl", ["Only one."]), [tmp_path / f"{n}.zoey" for n in range(3)]
    for index, part in enumerate(parts):
        train(part, Files(path, shard=(index, 3)))
    assert Organism.merge(parts).tokens_seen == tokens("Only one.")


def test_merged_shards_know_more_files_than_they_have_entries_for(tmp_path):
    folder, parts = many(tmp_path / "in", 200), [tmp_path / f"{index}.zoey" for index in range(2)]
    for index, part in enumerate(parts):
        train(part, Files(folder, shard=(index, 2)))
    Organism.merge(parts).save(merged := tmp_path / "merged.zoey")
    (folder / "00003.txt").unlink()
    assert train(merged, folder).tokens == 0


def test_one_model_does_not_take_a_shard_for_the_whole(tmp_path):
    path, model = write_records(tmp_path / "a.jsonl", lines := sentences(10)), tmp_path / "model.zoey"
    train(model, Files(path, shard=(0, 2)))
    for shard in ((0, 1), (1, 2)):
        with pytest.raises(zoey.InputError, match="another shard"):
            train(model, Files(path, shard=shard))
    assert train(model, Files(path, shard=(1, 2)), if_unsure="learn").tokens_seen == tokens(*lines)


def test_shards_of_files_open_only_their_own_and_make_one_output_each(tmp_path, model_file):
    (folder := tmp_path / "in").mkdir()
    for number in range(8):
        write_records(folder / f"part-{number * 1000:05}.jsonl", sentences(3, number))
    own = [[each.relative.name for each in Files(folder, shard=(i, 3), shard_by="file").listing()] for i in range(3)]
    assert all(own) and sorted(name for names in own for name in names) == sorted(
        each.name for each in folder.iterdir()
    )
    saved = (folder / own[1][0]).read_bytes()
    (folder / own[1][0]).write_bytes(b"PK\x03\x04")
    run(
        *(command := ["score", model_file, folder, "-o", out := tmp_path / "out", "--shard-by", "file", "--shard"]),
        "0/3",
    )
    assert sorted(path.name for path in out.glob("[!.]*")) == own[0]
    (folder / own[1][0]).write_bytes(saved)
    for index in (1, 2):
        run(*command, f"{index}/3")
    assert "skipped 8 of 8" in run(*command[:5]).stderr


def test_shards_of_files_merge_only_when_all_have_seen_the_same_list(tmp_path):
    (folder := tmp_path / "in").mkdir()
    lines, parts = sentences(9), [tmp_path / f"{index}.zoey" for index in range(4)]

    def train_shards(*indices):
        for index in indices:
            train(parts[index], Files(folder, shard=(index, 4), shard_by="file"))

    write_records(folder / "0.jsonl", lines[:3])
    train_shards(0, 1)
    write_records(folder / "1.jsonl", lines[3:])
    train_shards(2, 3)
    with pytest.raises(zoey.ModelError, match="not all trained on the same files"):
        Organism.merge(parts)
    train_shards(0, 1)
    with pytest.raises(zoey.ModelError, match="missing: 3/4"):
        Organism.merge(parts[:3])
    (merged := Organism.merge(parts)).save(tmp_path / "merged.zoey")
    assert (merged.tokens_seen, train(tmp_path / "merged.zoey", folder).tokens) == (tokens(*lines), 0)
    (folder / "1.jsonl").rename(folder / "2.jsonl")
    train_shards(0, 1, 2, 3)
    with pytest.raises(zoey.ModelError, match="is repeated"):
        Organism.merge(parts)
