"""CHAID, against SPSS's own output, against a plain version built on SciPy, and on noise."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp, stirling2
from sklearn.datasets import load_iris

import cleartree
from cleartree.learn.crosstabs import _log_chi_square_tail, _log_f_tail
from tests import matrix
from tests.learn.noise import CUTS, DESIGNS, split_rate

GRADES = list("abcdef")


def chaid(table, target="y", **options):
    options = {"features": [name for name in table if name not in (target, "w", "n", "g")], **options}
    return cleartree.fit(table, target, algorithm="chaid", test_size=0, **options).model


def questions(model):
    return [model.explain_split(node.node) for node in model.nodes() if not math.isnan(node.gain)]


def survey(seed, outcome="classes", rows=900):
    random = np.random.default_rng(seed)
    region, grade, age = random.integers(0, 7, rows), random.integers(0, 6, rows), random.integers(0, 5, rows)
    latent = random.normal(0, 0.5, 7)[region] + 0.25 * grade + 0.3 * (age > 2) + random.normal(size=rows)
    lost = random.random(rows) < 0.1
    columns = {
        "region": np.where(random.random(rows) < 0.05, None, np.array(list("pqrstuv"))[region]),
        "grade": np.where(lost, None, np.array(GRADES)[grade]),
        "age": 20.5 + 10 * age,
        "y": latent if outcome == "amount" else np.array(list("xyz"))[np.digitize(latent, [0.2, 1.3])],
    }
    return pd.DataFrame(columns)


def test_iris_gives_the_tree_that_spss_gives():
    """As SPSS Statistics 26 wrote iris.xml, in github.com/SqRoots/SPSS_Decision_Tree_Visualization."""
    iris = load_iris()
    table = pd.DataFrame(iris.data, columns=["sl", "sw", "pl", "pw"]).assign(y=iris.target_names[iris.target])
    model = chaid(table, min_samples_leaf=1)
    published = [
        ("pw", [48, 30, 26, 46], 258.699665551839, 6, 4.75967387732713e-51),
        ("sw", [28, 2], 30, 1, 2.5922778346965e-7),
        ("pl", [20, 6], 11.2996825396825, 1, 0.00465122067170656),
        ("sl", [1, 19], 20, 1, 6.19537314483533e-5),
        ("pl", [6, 40], 6.81481481481481, 1, 0.0271214034627571),
        ("sw", [5, 1], 6, 1, 0.0429176353062896),
    ]
    for split, (column, rows, *test) in zip(questions(model), published, strict=True):
        assert (split.column, [model.nodes()[branch].rows for branch in split.branches]) == (column, rows)
        assert [split.statistic, split.df, split.p_value] == pytest.approx(test, rel=1e-9, abs=0)


def scipy_test(samples):
    if samples[0].dtype == float:
        return tuple(stats.f_oneway(*samples))
    table = np.array([[np.sum(sample == label) for label in "xyz"] for sample in samples])
    table = table[:, table.any(axis=0)]
    return tuple(stats.chi2_contingency(table, correction=False))[:2] if table.shape[1] > 1 else (0, 1)


def plain_chaid(values, y, is_ordered, alpha, least):
    """One column's adjusted p-value, statistic and sizes of branches."""
    levels = sorted(values.dropna().unique())
    groups = [{level} for level in levels] + ([{"?"}] if values.isna().any() else [])
    count, cells = len(groups), values.astype(object).fillna("?")

    def sample(group):
        return y[cells.isin(group)].to_numpy()

    def may_join(*pair):
        places = sorted(levels.index(level) for level in set.union(*pair) - {"?"})
        return not is_ordered or places[-1] - places[0] < len(places)

    while len(groups) > 2:
        pairs = [pair for pair in itertools.combinations(groups, 2) if may_join(*pair)]
        tested = [(scipy_test([*map(sample, pair)])[1], pair) for pair in pairs]
        smallest = min(groups, key=lambda group: len(sample(group)))
        if max(p for p, _ in tested) <= alpha:
            if len(sample(smallest)) >= least:
                break
            tested = [(p, pair) for p, pair in tested if smallest in pair]
        pair = max(tested, key=lambda each: each[0])[1]
        groups = [group for group in groups if group not in pair] + [set.union(*pair)]
    sizes, r = sorted(len(sample(group)) for group in groups), len(groups)
    if r < 2 or sizes[0] < least:
        return 1, 0, sizes
    ways = math.comb(count - 1, r - 1) if is_ordered else stirling2(count, r, exact=True)
    if is_ordered and values.isna().any():
        ways = math.comb(count - 2, r - 2) + r * math.comb(count - 2, r - 1)
    statistic, p = scipy_test([*map(sample, groups)])
    return min(1, p * ways), statistic, sizes


@pytest.mark.parametrize(("seed", "outcome"), [*itertools.product(range(3), ["classes", "amount"])])
def test_every_node_is_what_a_plain_version_gives(seed, outcome):
    table, alpha, least = survey(seed, outcome), (0.05, 0.2, 0.01)[seed], (20, 60, 30)[seed]
    model = chaid(table, ordinal={"grade": GRADES}, alpha=alpha, min_samples_leaf=least, max_depth=2)
    nodes, leaves, waiting = model._tree.nodes, model.apply(table), [0]
    assert model.depth == 2
    while waiting:
        split = model.explain_split(node := waiting.pop())
        here = table[nodes.in_subtree(node, leaves)]
        offers = {
            name: plain_chaid(here[name], here.y, name != "region", alpha, least) for name in model.features
        }
        column = min(offers, key=offers.get)
        p, statistic, sizes = offers[column]
        assert split.column == (column if p <= alpha else None)
        if split.column:
            assert (split.p_value, split.statistic) == pytest.approx((p, statistic), rel=1e-7, abs=0)
            assert sorted(nodes.rows[list(split.branches)]) == sizes
            waiting += split.branches if node == 0 else []


def test_columns_are_ranked_beyond_the_smallest_float():
    """With even degrees of freedom, both tails are finite sums."""
    chi_square = logsumexp(stats.poisson.logpmf(range(15), 2000))
    x = 5000 / (5000 + 4 * 2000)
    f = 2500 * math.log(x) + math.log(1 + 2500 * (1 - x))
    assert _log_chi_square_tail(np.array([4000.0]), np.array([30])) == pytest.approx(chi_square, abs=0.01)
    assert _log_f_tail(*np.array([[2000.0], [4], [5000]])) == pytest.approx(f, abs=0.01)


@pytest.mark.parametrize("outcome", ["classes", "amount"])
def test_the_tree_is_the_same_however_the_same_people_are_given(outcome):
    def figures(table, **options):
        return [(each.rule, round(each.statistic, 6)) for each in questions(chaid(table, **options))]

    random = np.random.default_rng(0)
    table = survey(0, outcome).assign(
        n=random.integers(1, 4, 900), w=random.lognormal(size=900), g=np.arange(900) // 6
    )
    assert figures(table, frequency="n") == figures(table.loc[table.index.repeat(table.n)])
    assert figures(table.assign(w=250.0), weight="w") == figures(table)
    shuffled = table.sample(frac=1, random_state=0).assign(w=lambda rows: rows.w * 1000)
    assert figures(shuffled, weight="w", group="g") == figures(table, weight="w", group="g")


def test_copies_within_a_group_add_nothing_to_a_test():
    table = survey(1).assign(g=np.arange(900))
    once = chaid(table, min_samples_leaf=30).explain_split(0)
    often = chaid(pd.concat([table] * 8), group="g", min_samples_leaf=240).explain_split(0)
    assert (often.column, often.statistic) == (once.column, pytest.approx(once.statistic))


def test_a_few_large_groups_do_not_hide_what_differs_within_them():
    table = survey(2).assign(g=np.arange(900) % 4)
    assert chaid(table, group="g").explain_split(0).p_value < 1e-6


@pytest.mark.parametrize("design", ["weights by the outcome", "weights and groups"])
def test_weights_and_groups_do_not_make_noise_significant(design):
    """Five columns, each tested at 0.05, would split 23% of tables."""
    assert split_rate(design, "three classes", 40) <= 0.35


@pytest.mark.slow
@pytest.mark.parametrize(("design", "outcome"), [*itertools.product(DESIGNS, CUTS)])
def test_noise_is_split_about_as_rarely_under_every_design(design, outcome):
    assert split_rate(design, outcome, 300) < 0.3
    assert split_rate(design, outcome, 20, signal=0.6) > 0.8


def test_the_default_limits_are_those_of_spss_unless_the_table_is_small():
    large, small = chaid(survey(0, rows=20_000)), chaid(survey(0, rows=200))
    assert large.depth == 3 and large._tree.training.min_samples_leaf == 50
    assert small.n_leaves > 1 and small._tree.training.min_samples_leaf == 10


def test_limits_are_met_by_merging():
    table = survey(0, rows=5000)
    assert chaid(table, max_leaf_nodes=3).n_leaves == 3
    assert chaid(table, first_split="age").explain_split(0).column == "age"
    assert min(count for node in chaid(table, min_cell=40).nodes() for count in node.counts if count) >= 40


def test_a_question_shows_its_test_until_other_rows_refit_it(tmp_path):
    model = chaid(survey(0))
    model.save(tmp_path / "model.json")
    model.plot(tmp_path / "tree.svg")
    split = cleartree.load(tmp_path / "model.json").explain_split(0)
    shown = f"χ²({split.df:.0f}) = {split.statistic:.2f}"
    for text in (str(model), str(split), (tmp_path / "tree.svg").read_text("utf-8"), model.to_dot()):
        assert shown in text and "0.001" in text
    assert "χ²" not in str(model.refit(survey(1)))


def test_a_draft_grows_by_chaid():
    table = survey(0)
    draft = cleartree.Draft(table, "y", algorithm="chaid", test_size=0)
    draft.grow()
    assert questions(draft.model) == questions(chaid(table))
    draft.split(0, "age", at=[30, 50])
    draft.grow()
    first, *below = questions(draft.model)
    assert math.isnan(first.p_value) and below and all(each.p_value <= 0.05 for each in below)


@pytest.mark.parametrize("outcome", ["ordered", "rate", "survival", "effect", "classes", "amounts"])
def test_other_outcomes_are_refused(outcome):
    with pytest.raises(cleartree.OptionError, match="is for one target of plain classes"):
        cleartree.fit(matrix.table(), features=matrix.FEATURES, algorithm="chaid", **matrix.OUTCOMES[outcome])


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "chaid", "search": "optimal"},
        {"algorithm": "chaid", "criterion": "gini"},
        {"algorithm": "id3", "monotonic_cst": np.array([1, 0, 0])},
        {"algorithm": "id3", "alpha": 0.01},
        {"alpha": 0.01},
    ],
)
def test_an_option_of_another_algorithm_is_refused(options):
    with pytest.raises(cleartree.OptionError, match=f"{[*options][-1]}.* does not apply to algorithm"):
        cleartree.fit(survey(0), "y", **options)


def test_a_column_with_too_many_levels_to_merge_is_named():
    table = survey(0, rows=8000).assign(street=[f"s{row // 2}" for row in range(8000)])
    with pytest.raises(cleartree.DataError, match="'street' has more than 3,000 levels"):
        chaid(table)


def test_no_advice_names_an_option_that_would_be_refused():
    result = cleartree.fit(survey(0, "amount", rows=3000), "y", algorithm="chaid", max_depth=1)
    assert "search" not in str(result)


def test_an_automatic_search_gives_way():
    assert questions(chaid(survey(0), search="auto")) == questions(chaid(survey(0), search="greedy"))


@pytest.mark.parametrize("algorithm", ["chaid", "id3"])
@pytest.mark.parametrize("named", [3, 20])
def test_levels_too_rare_to_name_share_a_branch_with_unseen_ones(algorithm, named, tmp_path):
    towns = [f"t{row % named}" for row in range(600)] + [f"rare{row // 2}" for row in range(60)]
    table = pd.DataFrame({"town": towns})
    table["y"] = np.where(table["town"].str.startswith(("rare", "t0")), "ill", "well")
    model = cleartree.fit(table, "y", features=["town"], algorithm=algorithm, min_cell=5, test_size=0).model
    model.save(tmp_path / "model.json")
    assert model.predict(table).tolist() == table["y"].tolist()
    assert "rare" not in (tmp_path / "model.json").read_text("utf-8")
