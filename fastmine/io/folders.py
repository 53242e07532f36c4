"""Which of the files in a folder, a pattern or an archive are data."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import PurePath, PurePosixPath
from urllib.parse import unquote

from fastmine.data.names import some_of
from fastmine.errors import InputError, warn
from fastmine.io.account import read_log

# What tools and people leave beside their data, and which never is data.
_LITTER = re.compile(
    r"_success|_(common_)?metadata|_(started|committed)_\w+|_spark_metadata|.*\.(crc|md)"
    r"|\.ds_store|\._.*|__macosx|thumbs\.db|desktop\.ini|~\$.*|\.~lock\..*|\.git\w*|\.keep"
    r"|(readme|licen[sc]e)(\.(txt|rst|html?|pdf))?"
)
_PROSE = re.compile(r"(readme|licen[sc]e)\b([^.]*|.*\.(txt|rst|html?|pdf))")
_TABLE_FILES = (".parquet", ".orc", ".avro", ".metadata.json")
_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-[\da-f-]{36})(\.gz)?\.metadata\.json(\.gz)?")


def data_files(wanted: str, root: str, paths: Iterable[str]) -> list[str]:
    """The `paths` to read, in order. Those left out are logged, and if they may be data, named."""
    kept, set_aside = [], []
    for path in sorted(set(paths)):
        *folders, name = (part.lower() for part in below(root, path) or [path])
        parts = [*(folder for folder in folders if "=" not in folder), name]
        if any(map(_LITTER.fullmatch, parts)):
            read_log.info("%s: left out, as no data", path)
        elif any(part[0] in "._" for part in parts) or _PROSE.fullmatch(name):
            set_aside.append(path)
        else:
            kept.append(path)
    left_out = (
        f"Left out {some_of([str(PurePath(*below(root, path))) for path in set_aside], 20)} from "
        f"{wanted}, for a name that starts with '.', '_', README or LICENSE. To read such a file, "
        "give its path."
    )
    if not kept:
        raise InputError(
            f"No data file was found for {wanted}. {left_out * bool(set_aside)}".strip()
        )
    if set_aside:
        warn(left_out)
    return kept


def reaches(pattern: str, path: str) -> bool:
    """Whether `pattern` matches the file `path` or one of its folders, as `glob` would on disk."""

    def matches(wanted: tuple[str, ...], names: tuple[str, ...]) -> bool:
        if not (wanted and names):
            return not wanted
        if wanted[0] == "**":
            return matches(wanted[1:], names) or matches(wanted, names[1:])
        return fnmatchcase(names[0], wanted[0]) and matches(wanted[1:], names[1:])

    pattern += "**" * pattern.endswith("/")  # Only a folder has something below it.
    return matches(*(PurePosixPath(one.lstrip("/")).parts for one in (pattern, path)))


def below(root: str, path: str) -> tuple[str, ...]:
    return PurePath(path).parts[len(PurePath(root).parts) :]


def partitions_of(root: str, path: str) -> dict[str, str | None]:
    """The columns that folders such as `store=north` stand for."""
    pairs = (folder.split("=", 1) for folder in below(root, path)[:-1] if "=" in folder)
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
    }


def check_is_no_lakehouse(
    paths: Iterable[str], names_in: Callable[[str], list[str]], seen: set[PurePath] | None = None
) -> None:
    """Refuse the files of a table whose log says which rows are current.

    `names_in` lists a folder, if it is there. Folders that were `seen` are not looked at again.
    """
    folders = {
        one for path in paths if path.endswith(_TABLE_FILES) for one in PurePath(path).parents
    }
    seen = set() if seen is None else seen
    for folder in sorted(folders - seen):
        seen.add(folder)
        if names_in((folder / "_delta_log").as_posix()):
            raise _refusal(folder, "a Delta Lake", "deltalake")
        if names_in((folder / ".hoodie").as_posix()):
            raise _refusal(folder, "an Apache Hudi", "hudi")
        if folder.name in ("data", "metadata"):
            metadata = names_in(folder.with_name("metadata").as_posix())
            if any(map(_ICEBERG_METADATA.fullmatch, metadata)):
                raise _refusal(folder.parent, "an Apache Iceberg", "pyiceberg")


def _refusal(folder: PurePath, kind: str, package: str) -> InputError:
    return InputError(
        f"{folder} is {kind} table, whose files also hold deleted and replaced rows. Open it with "
        f"the package {package} or with Spark, and pass its current rows to "
        "Transactions.from_table, or export them as plain Parquet."
    )
