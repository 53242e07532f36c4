"""The user's data frame and options, checked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

import pyarrow as pa

from fastmine._extras import import_extra
from fastmine.data.baskets import Baskets
from fastmine.data.names import suggestion
from fastmine.errors import InputError
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.spark.chunks import read_chunks
from fastmine.spark.frames import Frame, task_threads, with_positions
from fastmine.spark.types import holds_single_values

Names = str | Sequence[str]
ChunkReader = Callable[[Iterable[pa.RecordBatch]], Iterator[Baskets]]
Options = ParamSpec("Options")
Returned = TypeVar("Returned")

_INSTEAD = {
    "top_k": "Give a threshold, and use orderBy and limit on the result.",
    "rank_by": "Use orderBy on the result.",
    "n_threads": "Each task uses the cores that spark.task.cpus gives it.",
    "progress": "Spark shows the progress of its own jobs.",
    "merge_case": "Apply lower() to the column first.",
}


def refusing_other_options(function: Callable[Options, Returned]) -> Callable[Options, Returned]:
    """Answer an option that `function` lacks with an `InputError` that says what to do instead."""
    known = signature(function).parameters

    @wraps(function)
    def checked(*arguments: Options.args, **options: Options.kwargs) -> Returned:
        if name := next((name for name in options if name not in known), None):
            advice = f" {_INSTEAD[name]}" if name in _INSTEAD else suggestion(name, known)
            raise InputError(f"fastmine.spark does not support the option {name}=.{advice}")
        return function(*arguments, **options)

    return checked


def check_frame(frame: Any, what: str = "df") -> None:
    if not isinstance(frame, import_extra("pyspark.sql", extra="spark").DataFrame):
        if type(frame).__module__.startswith("pyspark.sql.connect"):  # It has no checkpoints.
            raise InputError("Over Spark Connect, fastmine.spark needs pyspark 4.0 or later.")
        raise InputError(f"{what} must be a Spark data frame, not a {type(frame).__name__}.")
    if frame.isStreaming:
        raise InputError(f"{what} is a stream. Call fastmine.spark inside foreachBatch.")


def column(name: str) -> Any:
    """The column with exactly this name, which may have dots and backticks."""
    from pyspark.sql.functions import col

    return col("`{}`".format(name.replace("`", "``")))


@dataclass(frozen=True)
class Source:
    """The columns that are needed, with all rows of a basket in one partition."""

    frame: Frame
    columns: ColumnRoles
    scattered: bool

    @classmethod
    def of(cls, frame: Frame, columns: ColumnRoles) -> "Source":
        check_frame(frame)
        columns = columns.among(frame.columns, place="The data frame")
        frame = frame.select([_comparable(frame.schema[name]) for name in columns.names])
        source = cls(frame, columns, scattered=bool(columns.basket))
        source.check_types()
        if not columns.basket:
            return source
        return replace(source, frame=frame.repartition(*map(column, columns.by + columns.basket)))

    @property
    def reader(self) -> ChunkReader:
        """What reads a partition. Unlike the source, it can be sent to the executors."""
        columns, scattered = self.columns, self.scattered
        return lambda batches: read_chunks(batches, columns, task_threads(), scattered=scattered)

    @property
    def item_type(self) -> Any:
        kind = self.frame.schema[self.columns.item].dataType
        return getattr(kind, "elementType", kind)

    @property
    def list_type(self) -> Any:
        """That of an itemset."""
        from pyspark.sql.types import ArrayType

        return ArrayType(self.item_type, containsNull=False)

    @property
    def keys(self) -> list[Any]:
        """The fields of the `by=` columns."""
        return [self.frame.schema[name] for name in self.columns.by]

    def numbered(self) -> "Source":
        """The same, with each row's position as its id if baskets have none."""
        if self.columns.basket:
            return self
        name = "_".join([*self.columns.names, "position"])  # Longer than any that is taken.
        columns = replace(self.columns, basket=(name,))
        return Source(with_positions(self.frame, name), columns, scattered=False)

    def check_types(self) -> None:
        from pyspark.sql.types import ArrayType

        columns, schema = self.columns, self.frame.schema
        kinds = {name: schema[name].dataType for name in columns.names}
        for name, kind in (kinds | {columns.item: self.item_type}).items():
            if not holds_single_values(kind):
                raise InputError(
                    f"Column {name!r} must hold single values such as text or numbers, "
                    f"not {kind.simpleString()}."
                )
        if not columns.basket and not isinstance(kinds[columns.item], ArrayType):
            raise InputError(
                f"Column {columns.item!r} holds single items, not lists. "
                "Name the column that tells the baskets apart with basket=."
            )


def _comparable(field: Any) -> Any:
    """Plain text in place of nulls of no type, and of a collation, which joins unequal labels."""
    kind = getattr(field.dataType, "elementType", field.dataType)
    if kind.typeName() != "void" and getattr(kind, "collation", "UTF8_BINARY") == "UTF8_BINARY":
        return column(field.name)
    plain = "string" if kind is field.dataType else "array<string>"
    return column(field.name).cast(plain).alias(field.name)
