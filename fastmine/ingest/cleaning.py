"""What loading may change in the data, and the record of what it did change."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.encoding import Texts
from fastmine.data import arrow, compute as pc
from fastmine.data.labels import is_blank, normalised, ranked
from fastmine.errors import warn
from fastmine.ingest.encoder import TextNumbers


@dataclass
class Cleaning:
    """The settings of one load, and its counts by phrase, such as "repeated items merged"."""

    text: bool = False  # Labels were read from text, so they are trimmed and normalised.
    merge_case: bool = False
    n_threads: int | None = None
    counts: dict[str, int] = field(default_factory=dict)

    def note(self, phrase: str, count: int) -> None:
        if count:
            self.counts[phrase] = self.counts.get(phrase, 0) + int(count)

    def order(
        self, labels: pa.Array, wanted: NDArray[np.bool_] | None = None
    ) -> tuple[pa.Array, NDArray[np.int32]]:
        """The clean, distinct labels in order, and the code there of each given one, or -1."""
        if self.text:
            labels = normalised(labels)
        present = ~is_blank(labels)
        return ranked(labels, present if wanted is None else present & wanted)

    def settle_case(
        self, labels: pa.Array, uses: NDArray[np.int64], what: str
    ) -> tuple[pa.Array, NDArray[np.int32]]:
        """Merge ordered labels that differ only by case into the most used, or warn of them.

        Gives the labels that remain, and the code there of each given one.
        """
        family = arrow.to_numpy(pc.utf8_lower(labels).dictionary_encode().indices)
        by_use = np.lexsort((-uses, family))
        leader = by_use[np.unique(family[by_use], return_index=True)[1]][family]
        leads = leader == np.arange(len(labels))
        variants = np.flatnonzero(~leads)
        if self.merge_case:
            self.note(f"{what} merged by case", len(variants))
            return labels.filter(arrow.from_mask(leads)), (leads.cumsum(dtype=np.int32) - 1)[leader]
        pairs = [f"{labels[i].as_py()!r} and {labels[leader[i]].as_py()!r}" for i in variants[:3]]
        warn(
            f"Some {what} differ only by case ({len(variants):,} in all): {'; '.join(pairs)}. "
            "They stay apart unless you pass merge_case=True."
        )
        return labels, np.arange(len(labels), dtype=np.int32)


def has_case_variants(labels: pa.Array) -> bool:
    """Whether two of these distinct labels differ only by case."""
    if labels.type != pa.string():
        return False
    offsets, data = arrow.to_bytes(labels)
    if not (text := data.tobytes()).isascii():
        offsets, data = arrow.to_bytes(pc.utf8_lower(labels))
    elif text == (lowered := text.lower()) or text == text.upper():
        return False
    else:
        data = np.frombuffer(lowered, np.uint8)
    numbers = TextNumbers()
    numbers.number(Texts(offsets, data), np.empty(len(labels), np.int32))
    return len(numbers) < len(labels)


def chained(first: NDArray[np.int32], second: NDArray[np.int32]) -> NDArray[np.int32]:
    """`second[first]`, where -1 stays -1."""
    return np.append(second, np.int32(-1))[first]
