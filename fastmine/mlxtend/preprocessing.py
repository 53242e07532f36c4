"""What `mlxtend.preprocessing` has for baskets."""

import sys
import warnings
from collections.abc import Iterable
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import one_of
from fastmine._extras import import_extra
from fastmine._kernels.data.containers import mark_cells
from fastmine._memory import check_memory
from fastmine._threads import Pool, even_spans
from fastmine.api.transactions import Transactions
from fastmine.data.containers import lists
from fastmine.data.matrix import tidy
from fastmine.errors import DataWarning, InputError
from fastmine.ingest.dataframes import library_of
from fastmine.ingest.python_lists import RawBaskets
from fastmine.mlxtend._objects import coded

ItemLists = Iterable[Iterable[Any]]
Container = Literal["default", "pandas", "polars"]

_CELLS_PER_TASK = 1 << 22


class TransactionEncoder:
    """Turns lists of items into a one-hot matrix, and back.

    After `fit`, `columns_` lists the items in order, and `columns_mapping_` has their positions.

    It works with scikit-learn's `clone`, `Pipeline` and `set_config`, without being a
    `BaseEstimator`.

    Example:
        >>> from fastmine.mlxtend import TransactionEncoder
        >>> TransactionEncoder().fit_transform([["tea", "jam"], ["tea"]]).tolist()
        [[True, True], [False, True]]
    """

    columns_: list[Any]
    columns_mapping_: dict[Any, int]
    _container: Container | None = None

    def fit(self, X: ItemLists) -> Self:
        """Learn the items of the baskets `X`, which must hash and sort, and give the encoder.

        Example:
            >>> from fastmine.mlxtend import TransactionEncoder
            >>> TransactionEncoder().fit([["tea", "jam"]]).columns_
            ['jam', 'tea']
        """
        return self._learn(_read(X))

    def transform(self, X: ItemLists, sparse: bool = False) -> Any:
        """A boolean array, or a CSR matrix if `sparse`. An unseen item raises `KeyError`.

        Example:
            >>> from fastmine.mlxtend import TransactionEncoder
            >>> TransactionEncoder().fit([["tea", "jam"]]).transform([["tea"]]).tolist()
            [[False, True]]
        """
        return self._encode(_read(X), sparse, X)

    def fit_transform(self, X: ItemLists, sparse: bool = False) -> Any:
        """`fit` and `transform`, reading `X` once.

        Example:
            >>> from fastmine.mlxtend import TransactionEncoder
            >>> TransactionEncoder().fit_transform([["tea", "jam"], ["tea"]]).tolist()
            [[True, True], [False, True]]
        """
        baskets = _read(X)
        self._learn(baskets)
        return self._encode(baskets, sparse, X)

    def inverse_transform(self, array: Any) -> list[list[Any]]:
        """The items of each row's non-zero cells."""
        cells = array if library_of(array) == "scipy" else np.asarray(array)
        if not cells.shape[0]:
            return []
        ones = Transactions.from_onehot(cells.astype(np.bool_, copy=False))
        return lists(ones.matrix, self.columns_)

    def get_feature_names_out(self) -> NDArray[np.object_]:
        """`columns_` as an array."""
        if not hasattr(self, "columns_") and "sklearn" in sys.modules:
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("Call fit before get_feature_names_out.")
        return np.fromiter(self.columns_, object, len(self.columns_))

    def set_output(self, *, transform: Container | None = None) -> Self:
        """Make `transform` give a "pandas" or "polars" frame, or by "default" an array."""
        if transform is not None:
            one_of("transform", transform, get_args(Container))
            self._container = transform
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Nothing: the encoder has no parameters."""
        return {}

    def set_params(self, **params: Any) -> Self:
        """The encoder as it is. Any parameter raises `InputError`."""
        if params:
            raise InputError(f"TransactionEncoder has no parameter {next(iter(params))!r}.")
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __sklearn_clone__(self) -> Self:
        return type(self)().set_output(transform=self._container)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags())

    def _learn(self, baskets: RawBaskets) -> Self:
        self.columns_ = sorted(baskets.labels)
        self.columns_mapping_ = dict(zip(self.columns_, range(len(self.columns_)), strict=True))
        return self

    def _encode(self, baskets: RawBaskets, sparse: bool, source: Any) -> Any:
        width, columns = len(self.columns_), map(self.columns_mapping_.__getitem__, baskets.labels)
        column_of = np.fromiter(columns, np.int32, len(baskets.labels))
        if ((column_of < 0) | (column_of >= width)).any():
            raise IndexError("columns_mapping_ points outside columns_.")
        container = self._container or _configured_container()
        if not sparse:
            return self._framed(_dense(baskets, column_of, width), container, source)
        if container != "default":
            raise InputError(f"A {container} frame cannot be sparse: pass sparse=False.")
        return _sparse(baskets, column_of, width)

    def _framed(self, cells: NDArray[np.bool_], container: str, source: Any) -> Any:
        if container == "default":
            return cells
        frame = import_extra(container, extra=container).DataFrame
        if container == "polars":
            return frame(cells, schema=self.columns_, orient="row")
        index = source.index if library_of(source) == "pandas" else None
        return frame(cells, index, self.get_feature_names_out(), copy=False)


def _read(baskets: ItemLists) -> RawBaskets:
    rows = list(baskets)
    if rows and isinstance(rows[0], str):
        message = f"The first basket is the text {rows[0]!r:.60}, so its letters become the items."
        warnings.warn(f"{message} Give a list of lists.", DataWarning, stacklevel=3)
    return coded(rows)


def _configured_container() -> str:
    """scikit-learn's global choice, which nobody can have made without importing it."""
    sklearn = sys.modules.get("sklearn")
    return sklearn.get_config()["transform_output"] if sklearn else "default"


def _dense(baskets: RawBaskets, column_of: NDArray[np.int32], width: int) -> NDArray[np.bool_]:
    offsets, codes, _ = baskets
    n_rows = len(offsets) - 1
    check_memory(n_rows * width, f"A table of {n_rows:,} by {width:,}", "Give sparse=True.")
    cells = np.zeros((n_rows, width), np.bool_)

    def mark(span: tuple[int, int]) -> None:
        start, stop = span
        mark_cells(offsets[start : stop + 1], codes, column_of, cells[start:stop])

    with Pool() as pool:
        pool.map(mark, even_spans(len(cells), cells.size // _CELLS_PER_TASK + 1))
    return cells


def _sparse(baskets: RawBaskets, column_of: NDArray[np.int32], width: int) -> Any:
    from scipy.sparse import csr_matrix

    offsets, columns, _ = tidy(baskets.offsets, baskets.codes, column_of)
    ones = np.ones(len(columns), np.bool_)
    return csr_matrix((ones, columns, offsets), shape=(len(offsets) - 1, width))
