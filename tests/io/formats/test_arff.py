import gzip
import io

import pytest
from hypothesis import given, strategies as st
from scipy.io.arff import loadarff

import fastmine as fm
from fastmine.io.tables import read_table

HEADER = """% Where to walk
@RELATION walks
@attribute sky {clear, 'light rain'}
@ATTRIBUTE "wind speed" REAL % in knots
@attribute go{no,yes}

@data
"""
DENSE = "clear,0,yes\n'light rain', 7.5, no\n% none on Sunday\n\n?\t?\tyes\nclear,0,no"
SPARSE = "{2 yes}\n{0 'light rain',1 7.5}\n{ 0 ?, 1 ?, 2 yes }\n{}\n"
BASKETS = [
    ["go=yes", "sky=clear", "wind speed=0"],
    ["go=no", "sky=light rain", "wind speed=7.5"],
    ["go=yes"],
    ["go=no", "sky=clear", "wind speed=0"],
]


def test_the_picnic(public_data):
    baskets = fm.read_transactions(public_data / "small" / "picnic.arff")
    assert (len(baskets), baskets.n_items) == (6, 6)
    assert sum("sky=clear" in basket for basket in baskets.to_arrow().to_pylist()) == 4


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("rows", [DENSE, SPARSE])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_values_are_items_and_missing_ones_are_left_out(read, rows, ending):
    text = (HEADER + rows).replace("\n", ending)
    assert read(text, "walks.arff") == BASKETS
    assert read(gzip.compress(("\ufeff" + "% notes\n" * 200 + text).encode()), "walks") == BASKETS
    assert read(text.encode("utf-16"), "walks.arff", encoding="utf-16") == BASKETS


def test_options_are_obeyed(read):
    text = HEADER + DENSE
    binned = read(text, "walks.arff", layout="attributes", bins=[0, 5, 9], skip_columns=1)
    assert binned[1] == ["go=no", "wind speed=[5, 9]"]
    assert read(text, "walks.arff", basket="go", item="sky") == [["clear"], ["clear", "light rain"]]
    assert read(HEADER + "a,b\n", "walks.arff", sep=",", skip_rows=7) == [["a", "b"]]


def test_flags_are_items_on_request(read):
    header = "@relation r\n@attribute tea {f,t}\n@attribute jam {0,1}\n@attribute rye real\n@data\n"
    text = header + "{0 t}\n{1 1,2 1}\n?,0,0\nt,1,0"
    assert read(text, "a.arff", layout="onehot") == [["tea"], ["jam", "rye"], [], ["jam", "tea"]]


def test_it_agrees_with_scipy():
    rows = "".join(f"{'abc'[n % 3]},{n / 7},{n - 2000}\n" for n in range(5000))
    text = "@relation r\n@attribute a {a,b,c}\n@attribute b real\n@attribute c integer\n@data\n"
    text += rows
    wanted = [(a.decode(), b, c) for a, b, c in loadarff(io.StringIO(text))[0].tolist()]
    assert [tuple(row.values()) for row in read_table(io.StringIO(text)).to_pylist()] == wanted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "clear,1,no\nclear,1", "line 9: the row has 2 values for 3 attributes"),
        (HEADER + "clear,1,no\nfog,1,no", "line 9: fog in 'sky' is not among its declared values"),
        (HEADER + "clear,calm,no", "line 8: calm in 'wind speed' is not a number"),
        (HEADER + f"clear,{2**63 + 1},no", "more digits than a numeric attribute keeps"),
        (HEADER + "'light rain,1,no", "a quote or a brace is not closed"),
        (HEADER + "{0 clear, 1", "a quote or a brace is not closed"),
        (HEADER + "clear,1,no,{2}", "instance weights"),
        (HEADER + "{0 clear},{2}", "instance weights"),
        (HEADER + "{3 no}", "rise from 0 to 2"),
        (HEADER + "{1 1, 1 2}", "rise from 0 to 2"),
        (HEADER + "{1}", "pairs of an index and a value"),
        (HEADER.replace("REAL", "relational"), "line 4: .* has the type 'relational'"),
        (HEADER.replace("go{", "sky {"), "several columns called 'sky'"),
        (HEADER.replace("@data", ""), "has no @data line"),
        ("tea,jam\n", "line 1: an ARFF header has"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(fm.InputError, match=message):
        read(text, "walks.arff")


def quoted(value):
    if not isinstance(value, str):
        return "?" if value is None else repr(value)
    for plain, escaped in {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}.items():
        value = value.replace(plain, escaped)
    return f"'{value}'"


WORDS = st.text("ab ,%?{}'\"\\\n\r\té@\u2028", max_size=5)


@given(st.lists(WORDS, min_size=1, unique=True), st.data())
def test_any_table_comes_back_from_dense_and_sparse_rows(values, data):
    cells = (st.sampled_from(values), st.floats(allow_nan=False), WORDS)
    rows = data.draw(st.lists(st.tuples(*(st.none() | cell for cell in cells))))
    lines = ["@relation r", f"@attribute a {{{','.join(map(quoted, values))}}}"]
    lines += ["@attribute b numeric", "@attribute c string", "@data"]
    for row in rows:
        omitted = (values[0], 0, None)
        pairs = [f"{at} {quoted(one)}" for at, one in enumerate(row) if one != omitted[at]]
        forms = [",".join(map(quoted, row)), f"{{{','.join(pairs)}}} % sparse"]
        lines.append(data.draw(st.sampled_from(forms)))
    table = read_table(io.StringIO("\n".join(lines)))
    assert [tuple(row.values()) for row in table.to_pylist()] == rows


@given(st.integers(0, 250), st.integers(0, 9), st.text("{}'\",%? \n\\@019²e-", max_size=6))
def test_damage_gives_baskets_or_a_clear_error(at, n_lost, junk):
    text = f"{HEADER}{DENSE}\n{SPARSE}"
    file = io.BytesIO((text[:at] + junk + text[at + n_lost :]).encode())
    file.name, cause = "walks.arff", None
    try:
        assert len(fm.read_transactions(file)) <= 8 + junk.count("\n")
    except fm.InputError as error:
        cause = error.__cause__  # An exception that the parser did not foresee
    assert cause is None
