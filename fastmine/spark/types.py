"""Spark's column types and Arrow's, each as the other."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from fastmine.errors import InputError

# By the names of classes in `pyspark.sql.types`. `TimeType` came with Spark 4.1.
_SINGLE_VALUES = {
    "BooleanType": pa.bool_(),
    "ByteType": pa.int8(),
    "ShortType": pa.int16(),
    "IntegerType": pa.int32(),
    "LongType": pa.int64(),
    "FloatType": pa.float32(),
    "DoubleType": pa.float64(),
    "StringType": pa.string(),
    "BinaryType": pa.binary(),
    "DateType": pa.date32(),
    "TimestampType": pa.timestamp("us", "UTC"),
    "TimestampNTZType": pa.timestamp("us"),
    "DayTimeIntervalType": pa.duration("us"),
    "TimeType": pa.time64("ns"),
    "NullType": pa.null(),
}


def holds_single_values(kind: Any) -> bool:
    return type(kind).__name__ in (*_SINGLE_VALUES, "DecimalType")


def arrow_type(kind: Any) -> pa.DataType:
    """The type in which `mapInArrow` takes a Spark type."""
    match type(kind).__name__:
        case "StructType":
            return pa.struct(arrow_schema(kind))
        case "ArrayType":
            return pa.list_(pa.field("element", arrow_type(kind.elementType), kind.containsNull))
        case "DecimalType":
            return pa.decimal128(kind.precision, kind.scale)
        case name if name in _SINGLE_VALUES:
            return _SINGLE_VALUES[name]
    raise InputError(f"fastmine.spark does not support columns of type {kind.simpleString()}.")


def arrow_schema(schema: Any) -> pa.Schema:
    return pa.schema(pa.field(one.name, arrow_type(one.dataType), one.nullable) for one in schema)


def spark_type(kind: pa.DataType) -> Any:
    """The Spark type that holds the values of an Arrow type of labels or numbers."""
    from pyspark.sql import types

    if pa.types.is_decimal(kind):
        return types.DecimalType(kind.precision, kind.scale)
    names = (name for name, known in _SINGLE_VALUES.items() if known == _widened(kind))
    if (found := getattr(types, next(names, ""), None)) is None:
        raise InputError(f"Spark has no type for labels of type {kind}.")
    return found()


def _widened(kind: pa.DataType) -> pa.DataType:
    """Arrow has several types where Spark has one."""
    for is_like, common in (
        (pa.types.is_large_string, pa.string()),
        (pa.types.is_large_binary, pa.binary()),
        (pa.types.is_fixed_size_binary, pa.binary()),
        (pa.types.is_unsigned_integer, pa.int64()),
        (pa.types.is_date, pa.date32()),
        (pa.types.is_time, pa.time64("ns")),
        (pa.types.is_duration, pa.duration("us")),
    ):
        if is_like(kind):
            return common
    return pa.timestamp("us", kind.tz and "UTC") if pa.types.is_timestamp(kind) else kind


def spark_schema(keys: Iterable[Any], columns: dict[str, Any]) -> Any:
    """The fields `keys`, then columns of Spark's or Arrow's types. No nulls, which is faster."""
    from pyspark.sql.types import StructType

    groups = {key.name: key.dataType for key in keys}
    for name in groups:
        if name.lower() in columns:
            raise InputError(
                f"The group column {name!r} has the name of a result column. Rename it."
            )
    schema = StructType()
    for name, kind in (groups | columns).items():
        schema.add(name, spark_type(kind) if isinstance(kind, pa.DataType) else kind, False)
    return schema
