import json
import random
import re

import lightgbm
import numpy as np
import pytest

import leafwise
from example_models import chain_text, odd_rows, trained
from leafwise import LightGBMError

ODD_WORDS = ["", "-1", "0", "1", "2", "-3", "0.5", "nan", "inf", "1e999", "x", "2147483647"]
ODD_WORDS += ["-2147483648", "4294967296", "9" * 30, "0 0", "\n", "[", "é"]
ODD_VALUES = [None, True, -1, 0, 1, 2, 0.5, 2**31, -(2**31), 10**30, 10**400, float("nan"), "", "x"]
ODD_VALUES += ["1||0", [], [[]], [-1], {}, {"subtree": 0}]
MUTATED_CASES = ["multiclass", "linear", "monotone"]


def use_if_it_loads(source):
    """A model must be refused, or else work in full. Returns whether it loaded."""
    try:
        model = leafwise.Booster(model_str=source)
    except LightGBMError:
        return False
    x = np.resize(odd_rows(), (20, model.num_feature()))
    assert len(model.predict(x)) == 20
    assert len(model.predict(x[:1], pred_leaf=True)) == 1
    dump = model.dump_model()
    if "leaf_const" not in str(dump["tree_info"]):
        assert len(model.predict(x, pred_contrib=True)) == 20
    try:
        text = model.model_to_string()
    except LightGBMError as error:
        return "bitmaps" in str(error) or pytest.fail(str(error))
    assert leafwise.Booster(model_str=text).num_trees() == model.num_trees()
    return True


@pytest.mark.parametrize("library", [leafwise, lightgbm])
@pytest.mark.parametrize("case", MUTATED_CASES)
def test_mutated_text_is_refused_or_works(library, case):
    # Without the sizes, which would give most changes away, and most of the parameters.
    text = trained(library, case).model_to_string(num_iteration=2)
    text = re.sub(r"tree_sizes=.*\n|\[[d-z].*\]\n", "", text)
    words = re.split(r"([ =:,\n])", text)
    generator = random.Random(0)
    outcomes = set()
    for _ in range(250):
        mutated = list(words)
        for _ in range(generator.choice([1, 1, 3])):
            mutated[generator.randrange(len(words))] = generator.choice(ODD_WORDS)
        outcomes.add(use_if_it_loads("".join(mutated)))
    assert outcomes == {False, True}


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], (dict, list)):
            yield from places_in(value[key])


@pytest.mark.parametrize("library", [leafwise, lightgbm])
@pytest.mark.parametrize("case", MUTATED_CASES)
def test_a_mutated_dump_is_refused_or_works(library, case):
    text = json.dumps(trained(library, case).dump_model(num_iteration=2))
    generator = random.Random(0)
    outcomes = set()
    for _ in range(200):
        dump = json.loads(text)
        container, key = generator.choice(list(places_in(dump)))
        if generator.random() < 0.15:
            del container[key]
        else:
            container[key] = generator.choice(ODD_VALUES)
        outcomes.add(use_if_it_loads(json.dumps(dump)))
    assert outcomes == {False, True}


def test_our_text_cut_anywhere_is_refused():
    text = trained(leafwise).model_to_string(num_iteration=1).rstrip()
    for length in range(len(text)):
        with pytest.raises(LightGBMError):
            leafwise.Booster(model_str=text[:length])


@pytest.mark.parametrize("marker", ["Tree=1", "end of trees", "[num_leaves", "null"])
def test_the_text_of_lightgbm_cut_short_is_refused(marker):
    text = trained(lightgbm).model_to_string()
    with pytest.raises(LightGBMError, match="truncated"):
        leafwise.Booster(model_str=text[: text.index(marker) + 2])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("right_child=1 2", "right_child=1 0", "Tree 0 .* node 1 has the child 0"),
        ("left_child=-1 -2", "left_child=-1 -1", "two parents"),
        ("left_child=-1", "left_child=-99", "no leaf"),
        ("split_feature=0", "split_feature=7", "split_feature holds 7"),
        ("split_feature=0", "split_feature=0.5", "not an integer"),
        ("threshold=0", "threshold=nan", "NaN"),
        ("leaf_value=0", "leaf_value=zero", "leaf_value.* not a number"),
        ("num_leaves=4", "num_leaves=2000000000", "num_leaves"),
        ("num_cat=0", "num_cat=1\ncat_boundaries=0 2000000000", "cat_boundaries"),
        ("num_class=1", "num_class=2000000000", "classes"),
        ("num_class=1", "num_class=2", "do not divide"),
        ("num_class=1", "num_class=1\nobjective=multiclass num_class:3", "do not agree"),
        ("num_class=1", "num_class=1\nobjective=telepathy", "telepathy"),
        ("num_class=1", "num_class=1\ntree_sizes=5", "tree_sizes"),
        ("num_class=1", "num_class=1\nleafwise_format=2", "version 2"),
        ("max_feature_idx=1", "max_feature_idx=2000000000", "max_feature_idx"),
        ("feature_names", "names", "feature_names.* missing"),
    ],
)
def test_a_fault_is_named(old, new, message):
    with pytest.raises(LightGBMError, match=message):
        leafwise.Booster(model_str=chain_text(3, 2).replace(old, new, 1))


def test_a_tree_past_the_limit_on_leaves_is_refused():
    with pytest.raises(LightGBMError, match="131072"):
        leafwise.Booster(model_str=chain_text(131072, 1))


def test_a_cycle_in_a_dump_is_refused():
    dump = trained(leafwise).dump_model()
    root = dump["tree_info"][0]["tree_structure"]
    root["left_child"] = root
    with pytest.raises(LightGBMError, match="repeated"):
        leafwise.Booster(model_str=dump)


def test_endless_nesting_is_refused(tmp_path):
    (path := tmp_path / "deep.json").write_text('{"a":' * 200_000)
    for model in (leafwise.Booster, leafwise.CVBooster):
        with pytest.raises(LightGBMError, match="nested so deeply"):
            model(model_file=path)
    for name in ("forcedsplits_filename", "forcedbins_filename"):
        with pytest.raises(LightGBMError, match="nested so deeply"):
            leafwise.train({name: str(path)}, leafwise.Dataset([[0], [1]], [0, 1]))


def test_a_file_that_is_no_model_is_refused(tmp_path):
    for content in (b"", b"a,b\n1,2\n", b"\x80\x04\x95"):
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(LightGBMError, match=r"neither|not a model"):
            leafwise.Booster(model_file=tmp_path / "model")
