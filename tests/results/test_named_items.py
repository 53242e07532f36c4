"""Labels that an option names, and labels after `relabel`."""

import pytest

import fastmine as fm

BASKETS = [["whole milk", "soda", "rye"], ["whole milk", "yoghurt"]]


@pytest.mark.parametrize("option", ["exclude", "require", "antecedent", "consequent"])
def test_one_misspelt_label_among_others_is_named(option):
    message = f"In {option}=, 'Whole milk' is not among the items. Did you mean 'whole milk'?"
    with pytest.warns(fm.DataWarning) as caught:
        fm.association_rules(BASKETS, min_count=1, **{option: ["Whole milk", "soda"]})
    assert [str(warning.message) for warning in caught] == [message]


@pytest.mark.parametrize("n_others", [0, 5000])
@pytest.mark.parametrize(
    ("typed", "meant"), [("yogurt", "yoghurt"), (" SODA", "soda"), ("milk", "whole milk")]
)
def test_the_near_label_is_suggested(typed, meant, n_others):
    baskets = BASKETS + [[f"p{number}"] for number in range(n_others)]
    with pytest.warns(fm.DataWarning, match=f"Did you mean '{meant}'"):
        fm.count_itemsets(baskets, min_count=2, exclude=typed)


def test_numbers_are_named_without_a_guess():
    with pytest.warns(fm.DataWarning, match=r"7, 8 are not among the items\.$"):
        fm.count_itemsets([[1, 2]], min_count=1, exclude=[1, 7, 8])


def test_labels_that_were_swapped_are_not_guessed_at():
    lists = [[1, 2], [1, 2], [1, 3]]
    baskets = fm.Transactions(lists)
    rules = fm.association_rules(baskets, min_count=1).relabel({1: 2, 2: 3, 3: 1})
    assert rules.evaluate(baskets).to_arrow() == rules.to_arrow()
    with pytest.raises(fm.InputError, match="relabel last"):
        rules.evaluate(lists)
