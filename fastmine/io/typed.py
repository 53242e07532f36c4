"""Any file that carries its own types, as checked batches."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

import pyarrow as pa

from fastmine.data import arrow
from fastmine.errors import InputError
from fastmine.ingest.dataframes import BATCH_ROWS
from fastmine.io.formats import Opened
from fastmine.io.formats.arff import open_arff
from fastmine.io.formats.arrow_files import open_arrow
from fastmine.io.formats.json_lines import open_json
from fastmine.io.formats.libsvm import open_libsvm
from fastmine.io.formats.parquet import open_parquet
from fastmine.io.read_options import TextOptions
from fastmine.io.sources import File, reading
from fastmine.io.text import Text

_Batches = Iterable[pa.RecordBatch]

_BINARY_FORMATS = {"parquet": open_parquet, "arrow": open_arrow}
_TEXT_FORMATS = {"json": open_json, "arff": open_arff, "libsvm": open_libsvm}


class TypedTable:
    def __init__(self, name: str, opened: Opened) -> None:
        self.name, self.schema, self._read, self._sections = name, *opened

    @cached_property
    def names(self) -> list[str]:
        """The columns, without the index that pandas stores when it has no name."""
        return [self.schema.field(at).name for at in arrow.data_positions(self.schema)]

    @property
    def index_names(self) -> list[str]:
        """The columns that were the index of a pandas frame. It stores them last."""
        with reading(self.name):
            stored = (self.schema.pandas_metadata or {}).get("index_columns", [])
            return [name for name in stored if isinstance(name, str)]

    def batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        """These columns of every row, in one batch or more."""
        return chain.from_iterable(self.sections(names))

    def sections(
        self, names: list[str], keys: Sequence[str] = ()
    ) -> list[Iterator[pa.RecordBatch]]:
        """Parts of `batches` that different threads may read. `keys` may come as dictionaries."""
        counts = Counter(self.schema.names)
        if repeated := [name for name in names if counts[name] > 1]:
            raise InputError(f"{self.name} has several columns called {repeated[0]!r}.")
        with reading(self.name):
            schema = pa.schema(map(self.schema.field, names))
            sections = self._sections(names, [*keys]) if self._sections else [self._read(names)]
        return [self._declared(section, schema) for section in sections]

    def _declared(self, section: _Batches, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with reading(self.name):
            yield from arrow.as_declared(self._checked(section, schema), schema)

    def _checked(self, section: _Batches, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        names, is_empty = schema.names, True
        for whole in section:
            batch = whole.select(names)
            batch.validate(full=True)
            for start in range(0, len(batch), BATCH_ROWS):
                is_empty = False
                yield batch.slice(start, BATCH_ROWS)
        if is_empty:
            yield pa.record_batch([pa.nulls(0, kind) for kind in schema.types], names)


def is_typed(file: File, options: TextOptions) -> bool:
    """With `sep`, the caller has said that what looks like ARFF or LIBSVM is delimited text."""
    if options.sep is not None and file.format in ("arff", "libsvm"):
        return False
    return file.format in _BINARY_FORMATS | _TEXT_FORMATS


def open_typed(file: File, encoding: str) -> TypedTable:
    with reading(file.name):
        if file.format in _BINARY_FORMATS:
            return TypedTable(file.name, _BINARY_FORMATS[file.format](file))
        return TypedTable(file.name, _TEXT_FORMATS[file.format](Text(file.stream, encoding)))
