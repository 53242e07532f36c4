"""Thrift's compact protocol, as far as Parquet's headers and footer need it."""

from typing import Any

Struct = dict[int, Any]  # Fields by their numbers, which rise by at most 15. None is left out.


class Long(int):
    """An i64. A plain int is an i32."""


_TYPES = {int: 5, Long: 6, bytes: 8, list: 9, dict: 12}


def varint(number: int) -> bytes:
    """Seven bits to a byte, the lowest first."""
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def encode(value: Any) -> bytes:
    if isinstance(value, int):
        return varint(value << 1 ^ value >> 63)
    if isinstance(value, bytes):
        return varint(len(value)) + value
    if isinstance(value, list):
        kind, size = _TYPES[type(value[0]) if value else dict], len(value)
        head = bytes([min(size, 15) << 4 | kind]) + (varint(size) if size >= 15 else b"")
        return head + b"".join(map(encode, value))
    encoded, previous = bytearray(), 0
    for number, field in value.items():
        if field is not None:
            encoded.append((number - previous) << 4 | _TYPES[type(field)])
            encoded += encode(field)
            previous = number
    return bytes(encoded) + b"\0"
