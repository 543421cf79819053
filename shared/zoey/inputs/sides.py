"""The side files that Spark, Dask and the Hugging Face Hub keep beside their data."""

import re
from collections.abc import Callable, Collection

from zoey.inputs.paths import Input

# Written by a program, and never anyone's text. They are matched against a path below the folder that was named.
_MARKERS = re.compile(
    r"(^|/)(_temporary|_delta_log|_spark_metadata)/"
    r"|(^|/)(_SUCCESS|_(committed|started)_\w+|_(common_)?metadata|cache-[0-9a-f]{16}[\w-]*\.arrow)$"
    r"|(\.crc|_\$folder\$)$"
)
# These describe a data set. Among plain texts they are texts like the others.
_PAPERS = re.compile(
    r"(readme|licen[cs]e|notice|citation|changelog|copying)(\.(md|txt|rst|cff|bib))?"
    r"|(dataset_(infos?|dict)|state|croissant)\.json|.*\.(lock|png|jpe?g|gif)",
    re.IGNORECASE,
)


def markers(sources: Collection[Input]) -> list[Input]:
    found = [source for source in sources if _MARKERS.search(str(source.relative))]
    return found if len(sources) > 1 else []


def papers(folder: Collection[Input], has_records: Callable[[Input], bool]) -> list[Input]:
    """Those of a folder in which most other files hold records. A lone Python file is the script that loads them."""
    scripts = [source for source in folder if source.relative.suffix == ".py"]
    found = [source for source in folder if _PAPERS.fullmatch(source.relative.name)] + scripts * (len(scripts) == 1)
    sides = {*found, *markers(folder)} if found else {*folder}
    others, records, texts = [source for source in folder if source not in sides], 0, 0
    for source in others:
        records, texts = (records + 1, texts) if has_records(source) else (records, texts + 1)
        if 2 * max(records, texts) > len(others):
            break
    return found if records > texts else []
