"""Parquet, a few rows at a time."""

import datetime
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

from ...errors import InputError
from .. import limits


def read_parquet(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """(count, row). Dates become ISO strings."""
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as stream, pyarrow.parquet.ParquetFile(stream) as file:
            for group in map(file.metadata.row_group, range(file.num_row_groups)):
                limits.check(group.total_byte_size, limits.MAX_UNZIPPED_BYTES, "bytes in a row group")
            columns = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            batches = file.iter_batches(batch_size=32, columns=columns, use_threads=False)
            yield from enumerate((_plain(row) for batch in batches for row in batch.to_pylist()), 1)
    except pyarrow.ArrowException as error:
        raise InputError(f"not a readable Parquet file ({error})") from None


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return str(value) if isinstance(value, UUID | datetime.timedelta) else value
