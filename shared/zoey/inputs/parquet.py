"""Parquet's rows as Python's objects, a bounded number of values at a time."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from zoey.errors import InputError, needs
from zoey.inputs import records

_ROWS = 256  # in memory at once


def rows(file: BinaryIO, name: str) -> Iterator[dict[str, Any] | None]:
    """None stands for a row with more values than a record may have."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(needs(f"{name} is Parquet, which", "pyarrow")) from None
    if not file.seekable():
        raise InputError(f"{name} is Parquet, which is read from its end; name it as a file")
    try:
        for batch in pyarrow.parquet.ParquetFile(file).iter_batches(_ROWS):
            yield from _converted(batch)
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(
            f"{name} is Parquet that is cut off, damaged, or of a type that cannot be read ({error})"
        ) from None


def _converted(batch: Any) -> Iterator[dict[str, Any] | None]:
    import pyarrow

    if sum(map(_values, batch.columns)) <= records.MOST_VALUES:
        # Times become text, since Python's own cannot hold nanoseconds.
        columns = [each.cast("string") if pyarrow.types.is_timestamp(each.type) else each for each in batch.columns]
        yield from pyarrow.record_batch(columns, names=batch.schema.names).to_pylist()
    elif len(batch) == 1:
        yield None
    else:
        yield from _converted(batch[: len(batch) // 2])
        yield from _converted(batch[len(batch) // 2 :])


def _values(column: Any) -> int:
    """How many objects a column would become."""
    import pyarrow

    if pyarrow.types.is_struct(column.type):
        return len(column) + sum(map(_values, column.flatten()))
    if pyarrow.types.is_map(column.type):
        column = column.cast(pyarrow.list_(column.type.field(0)))
    return len(column) + (_values(column.flatten()) if column.type.num_fields else 0)
