"""Looking up the label of each item code."""

from fastmine._kernels.intrinsics import prefetch
from fastmine._kernels.jit import kernel
from fastmine._kernels.signatures import Bytes, Int32s, Int64s, Out
from fastmine._kernels.vectors import load, store

CHUNK = 16  # Text moves this many bytes at a time, so both sides need as many spare.
WRITE_AHEAD = 2048


@kernel
def gather_8_bytes(values: Int64s, codes: Int32s, gathered: Out[Int64s]) -> None:
    for at in range(len(codes)):
        gathered[at] = values[codes[at]]


@kernel
def gather_4_bytes(values: Int32s, codes: Int32s, gathered: Out[Int32s]) -> None:
    gather_8_bytes(values, codes, gathered)  # As a step, it takes its types from the call.


@kernel
def pad_texts(starts: Int64s, text: Bytes, padded: Out[Bytes]) -> tuple[int, int]:
    """Copy the texts to where they have room behind them. Gives the least and the greatest size."""
    for at in range(starts[0], starts[len(starts) - 1]):
        padded[at] = text[at]
    shortest, longest = len(text), 0
    for at in range(len(starts) - 1):
        size = starts[at + 1] - starts[at]
        shortest, longest = min(shortest, size), max(longest, size)
    return shortest, longest


@kernel
def text_size(starts: Int64s, codes: Int32s | Int64s) -> int:
    size = 0
    for at in range(len(codes)):
        size += starts[codes[at] + 1] - starts[codes[at]]
    return size


@kernel
def gather_text(
    starts: Int64s, text: Bytes, codes: Int32s, offsets: Out[Int64s], gathered: Out[Bytes]
) -> None:
    end = offsets[0] = 0
    for at in range(len(codes)):
        start, stop = starts[codes[at]], starts[codes[at] + 1]
        store(gathered, end, load(text, start, CHUNK))
        done = CHUNK
        while start + done < stop:
            store(gathered, end + done, load(text, start + done, CHUNK))
            done += CHUNK
        end += stop - start
        prefetch(gathered, end + WRITE_AHEAD)
        offsets[at + 1] = end
