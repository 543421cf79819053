"""Columns that a table keeps outside its data, and that would be lost once its rows are filtered or moved."""

import json
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

lazy import pyarrow


class Implied:
    """A named index that pandas has stored as a range; and Hive's partitions, in `folders` such as lang=en/."""

    def __init__(self, schema: Any, folders: PurePath) -> None:
        pandas = schema.pandas_metadata or {}
        index, *others = pandas.get("index_columns") or [None]
        is_range = isinstance(index, dict) and isinstance(index.get("name"), str) and not others
        self._range = index if is_range and index["name"] not in schema.names else None
        if self._range:
            name, kind = index["name"], "int64"
            pandas["index_columns"] = [name]
            pandas["columns"].append(
                {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": kind, "metadata": None}
            )
            schema = schema.append(pyarrow.field(name, kind)).with_metadata(
                schema.metadata | {b"pandas": json.dumps(pandas)}
            )
        self._partitions = []
        for name, equals, value in (part.partition("=") for part in folders.parts):
            if equals and name not in schema.names:
                self._partitions.append(None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
                schema = schema.append(pyarrow.field(name, "string"))
        self.schema, self._rows = schema, 0

    def added_to(self, batch: Any) -> Any:
        """Batches come in their order."""
        columns = [pyarrow.array([value] * len(batch), "string") for value in self._partitions]
        if self._range:
            start, step = self._range["start"], self._range["step"]
            columns.insert(0, pyarrow.array([start + step * (self._rows + row) for row in range(len(batch))], "int64"))
        self._rows += len(batch)
        return pyarrow.record_batch([*batch.columns, *columns], schema=self.schema) if columns else batch
