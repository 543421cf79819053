"""ArcticInference's suffix tree, built alone from its source package on PyPI. That needs cmake and a C++ compiler."""

import functools
import importlib
import itertools
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from measure import BUILD, run

from zoey import Draft

VERSION = "0.3.0"
DEPTH = 64
# How many tokens it may draft for each that matches, and the least probability of one.
SETTINGS = [*itertools.product((1.0, 4.0, 32.0), (0.1, 0.02, 0.0))]

Exchange = tuple[list[int], list[int]]  # a prompt, and its reply


class SuffixDrafter:
    """One request. Its reply joins the shared tree."""

    def __init__(self, cache: Any, prompt: list[int]) -> None:
        self._cache, self._context = cache, prompt[-DEPTH:]
        cache.start_request(self, prompt)

    def propose(self, most: int, tree: bool, factor: float, least: float) -> Draft:
        draft = self._cache.speculate(self, self._context, most, factor, 0.0, least, tree)
        return Draft(draft.token_ids, draft.parents, draft.probs)

    def accept(self, ids: Sequence[int]) -> None:
        self._cache.add_active_response(self, ids)
        self._context = [*self._context, *ids][-DEPTH:]

    def forget(self) -> None:
        self._cache.stop_request(self)
        self._cache.evict_cached_response(self)


def cache_of(replies: Iterable[list[int]]) -> Any:
    cache = _package().SuffixDecodingCache(DEPTH)
    for reply in replies:
        (drafter := SuffixDrafter(cache, [])).accept(reply)
        cache.stop_request(drafter)
    return cache


@functools.cache
def _package() -> Any:
    source = BUILD / f"arctic_inference-{VERSION}"
    if not [*(package := source / "arctic_inference/suffix_decoding").glob("_C.*")]:
        print(f"building the suffix tree in {source}", file=sys.stderr)
        download = "pip", "download", "--no-deps", "--no-binary=:all:", "--no-build-isolation"
        run(sys.executable, "-m", *download, f"arctic-inference=={VERSION}", "-d", BUILD)
        shutil.unpack_archive(f"{source}.tar.gz", BUILD)
        options = f"-DPython_EXECUTABLE={sys.executable}", f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={package}"
        run("cmake", "-S", source / "csrc/suffix_decoding", "-B", source / "build", *options)
        run("cmake", "--build", source / "build", "-j")
    sys.path.append(str(source))
    return importlib.import_module("arctic_inference.suffix_decoding")
