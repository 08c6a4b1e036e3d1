"""Parquet files, a few rows at a time."""

import os
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from interp.core.errors import InterpError, first_line
from interp.data.formats.record import MAX_RECORD_BYTES, Expected, Record, check_depth, check_unpacked, too_large

_SMALLEST_ROW = 256  # bytes, once it is read


def records(stream: IO[bytes], name: str, _expected: Expected) -> Iterator[Record]:
    try:
        file = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        packed = stream.seek(0, os.SEEK_END)
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        stated = sum(max(group.total_byte_size, group.num_rows * _SMALLEST_ROW) for group in groups)
        check_unpacked(stated, packed, name)
        unpacked = 0  # a repeated value is stated once, so the size is also counted as the rows come
        number = 0
        for index, group in enumerate(groups):
            if group.total_byte_size > group.num_rows * MAX_RECORD_BYTES > 0:  # known without unpacking
                raise too_large(f"{name}, row {number + 1}" + " or a later one" * (group.num_rows > 1))
            for batch in file.iter_batches(batch_size=32, row_groups=[index], use_threads=False):
                unpacked += batch.nbytes
                check_unpacked(unpacked, packed, name)
                for offset, values in enumerate(batch.to_pylist()):
                    number += 1
                    where = f"{name}, row {number}"
                    if batch.nbytes > MAX_RECORD_BYTES and batch.slice(offset, 1).nbytes > MAX_RECORD_BYTES:
                        raise too_large(where)
                    check_depth(values, where)
                    yield Record(where, values)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InterpError(f"{name} is not a readable Parquet file ({first_line(error)}). Get a new copy.") from error
