"""The public API, as editors, type checkers and `help` see it."""

import ast
import doctest
import inspect
import pydoc
import sys
from importlib import import_module

import matplotlib
import pytest

import fastmine as fm
from fastmine.io.tables import read_table
from fastmine.io.writers import write_batches, write_text
from fastmine.results.description import Description
from tests.type_checking import mypy_errors


def public_objects():
    """Every public function and class, and the methods that fastmine gives those classes."""
    modules = [fm, fm.mlxtend, fm.spark]
    found = [getattr(module, name) for module in modules for name in module.__all__]
    for one in [*found, fm.plots.plot, Description, read_table, write_batches, write_text]:
        yield one
        for name, member in (
            inspect.getmembers(one, inspect.isroutine) if inspect.isclass(one) else ()
        ):
            if not name.startswith("_") and (getattr(member, "__module__", "") or "").startswith(
                "fastmine"
            ):
                yield getattr(member, "__func__", member)


PUBLIC = {f"{one.__module__}.{one.__qualname__}": one for one in public_objects()}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_has_an_example_that_runs(name, tmp_path, monkeypatch, request):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    text = PUBLIC[name].__doc__ or ""
    examples = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    # A method may share the example of its class, unless it takes a model's data.
    is_method = "." in PUBLIC[name].__qualname__
    assert examples.examples or (
        text and is_method and "X" not in inspect.signature(PUBLIC[name]).parameters
    )
    if not name.startswith("fastmine.spark"):  # tests/spark runs those, in its own session.
        assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed


@pytest.mark.parametrize("name", PUBLIC)
def test_no_option_is_hidden(name):
    function = PUBLIC[name].__init__ if inspect.isclass(PUBLIC[name]) else PUBLIC[name]
    # The keywords of these two are not options, but names that the caller chooses.
    if inspect.isfunction(function) and function.__name__ not in ("set_params", "with_columns"):
        parameters = inspect.signature(function).parameters.values()
        assert [one.name for one in parameters if one.kind == one.VAR_KEYWORD] == []


@pytest.mark.parametrize(
    "search", [fm.apriori, fm.fpgrowth, fm.eclat, fm.count_itemsets, fm.stream_itemsets]
)
def test_the_searches_share_their_options(search):
    ours, usual = (
        dict(inspect.signature(one).parameters) for one in (search, fm.frequent_itemsets)
    )
    if "algorithm" in ours:
        usual["max_results"] = usual["max_results"].replace(default=None)
        del usual["min_customers"]  # It needs the itemsets written out.
    else:
        del usual["algorithm"]
    assert ours == usual


def test_type_checkers_are_shown_the_names_that_load():
    block = next(n for n in ast.parse(inspect.getsource(fm)).body if isinstance(n, ast.If))
    shown = {alias.asname: node.module for node in block.body for alias in node.names}
    assert sorted(shown) == sorted([*fm.__all__, "mlxtend", "plots", "spark"])
    for name in fm.__all__:
        assert getattr(import_module(shown[name]), name) is getattr(fm, name)


def test_help_needs_no_extra(monkeypatch):
    monkeypatch.delattr(fm, "mlxtend")
    monkeypatch.setitem(sys.modules, "fastmine.mlxtend", None)  # Its import now fails.
    text = pydoc.render_doc(fm, renderer=pydoc.plaintext)
    assert [name for name in fm.__all__ if f" {name}(" not in text] == []


def test_mypy_flags_mistakes(tmp_path):
    program = """import fastmine as fm
rules: fm.Rules = fm.apriori([[1]], min_count=1, kind="closed").rules().shortlist().head(1)
model: fm.Ridge = fm.Ridge(alpha=1).fit([[1]], [1])
fm.frequent_itemset
fm.apriori([[1]], min_suport=0.1)
fm.frequent_itemsets([[1]], kind="closet")
fm.Ridge(alfa=1)
fm.count_itemsets([[1]], min_count="1")
rules.report("a.html", titel="Rules")
fm.read_transactions("a.csv").from_list
"""
    (tmp_path / "program.py").write_text(program)
    errors = mypy_errors(tmp_path)
    assert {int(error.split(":")[1]) for error in errors} == set(range(4, 11)), errors


def test_transactions_take_what_a_search_takes():
    baskets = fm.Transactions([["b", "a"], []])
    assert baskets.to_arrow().to_pylist() == [["a", "b"], []]
    assert fm.Transactions(baskets.to_scipy()).n_entries == 2
    with pytest.raises(fm.InputError, match="read_transactions"):
        fm.Transactions("baskets.csv")
    with pytest.raises(AttributeError):
        baskets.total_weight = 1
