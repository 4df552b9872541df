"""The profile of the leaves, against pandas."""

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree.cli import run


def survey(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    age = random.integers(18, 90, rows)
    return pd.DataFrame(
        {
            "age": age,
            "income": np.where(
                random.random(rows) < 0.1, np.nan, 1e9 + age * 100 + random.normal(0, 900, rows)
            ),
            "region": random.choice(["north", "south", "=east"], rows),
            "w": random.uniform(0.5, 3, rows),
            "buys": np.where(random.random(rows) < np.where(age > 60, 0.7, 0.1), "yes", "no"),
        }
    )


def test_every_column_is_described_by_weight_even_if_the_tree_was_not_offered_it():
    table = survey()
    model = cleartree.fit(table, "buys", weight="w", drop=["income", "region"], max_depth=1).model
    profile = model.profile(table)
    found = profile.to_pandas()
    for leaf, rows in table.groupby(model.apply(table)):
        paid, buys = rows.dropna(), np.average(rows.buys == "yes", weights=rows.w)
        expected = {
            "(rows)": len(rows),
            "(weight)": rows.w.sum(),
            "(share)": rows.w.sum() / table.w.sum(),
            "(buys = yes)": buys,
            "(buys = yes, index)": 100 * buys / np.average(table.buys == "yes", weights=table.w),
            "age": np.average(rows.age, weights=rows.w),
            "income": np.average(paid.income, weights=paid.w),
            "income = missing": 1 - paid.w.sum() / rows.w.sum(),
            "region = north": np.average(rows.region == "north", weights=rows.w),
        }
        assert dict(found.loc[list(expected), leaf]) == pytest.approx(expected, rel=1e-10)
    assert list(profile.marked.values()) == [{"age": 1, "income": 1}, {"age": -1, "income": -1}]
    assert model.profile(table.drop(columns="buys")).to_pandas().loc["age"].equals(found.loc["age"])


@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"group": "home"}])
def test_noise_seldom_sets_a_leaf_apart(design):
    random, table = np.random.default_rng(1), survey(150).assign(home=np.arange(150))
    table = table.join(pd.DataFrame(random.normal(size=(150, 200))).add_prefix("noise"))
    table = table.assign(w=random.lognormal(0, 1, 150))
    table = table.loc[table.index.repeat(5)] if "group" in design else table
    model = cleartree.fit(table, "buys", features="age", max_depth=1, test_size=0, **design).model
    marked = {name for names in model.profile(table).marked.values() for name in names}
    assert "age" in marked and sum(name.startswith("noise") for name in marked) <= 6


def test_min_cell_hides_small_counts_and_names_no_rare_level():
    table = survey().assign(flagged=0)
    old = table.index[table.age > 70]
    table.loc[old[:3], ["region", "flagged"]] = "Tiny Isle", 1
    model = cleartree.fit(table, "buys", features="age", max_depth=1, min_cell=11).model
    profile = model.profile(table)
    found, leaf = profile.to_pandas(), model.apply({"age": 80})[0]
    assert "Tiny" not in str(profile) and np.isnan(found.loc["flagged", leaf])
    assert np.isnan(profile.overall["flagged"]) and found.loc["age"].notna().all()
    assert found.filter(like="region", axis=0)[leaf].isna().sum() == 2  # Or the three could be worked out.
    few = pd.concat([table[table.age < 40], table.loc[old[:4]]])
    assert model.profile(few).to_pandas()[leaf].isna().all()


def test_the_command_writes_each_format_and_the_report_has_it(tmp_path):
    survey().to_csv(data := tmp_path / "survey.csv", index=False)
    result = cleartree.fit(data, "buys", max_depth=1)
    result.model.save(model := tmp_path / "model.json")
    for suffix in ("csv", "md", "xlsx"):
        assert run(["profile", str(model), str(data), "-o", str(tmp_path / f"leaves.{suffix}")]) == 0
    ages = result.model.profile(data).to_pandas().loc["age"].tolist()
    sheet = pd.read_excel(tmp_path / "leaves.xlsx", index_col=0, engine="openpyxl")
    for written in (pd.read_csv(tmp_path / "leaves.csv", index_col=0), sheet):
        assert written.loc["age"][:2].astype(float).tolist() == pytest.approx(ages)
    assert f"| age, mean | ▲ {ages[0]:.1f} |" in (tmp_path / "leaves.md").read_text(encoding="utf-8")
    with pytest.raises(cleartree.DataError, match="table which it describes"):
        result.model.profile(data).save(data)
    result.report(tmp_path / "report.html")
    assert "Who is in each leaf" in (tmp_path / "report.html").read_text(encoding="utf-8")
