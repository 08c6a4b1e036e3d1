"""The study across families: its work, its table and its verdicts."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import interp
from interp.app.studies.figures import families
from interp.app.studies.figures.families import FAILS, FFNS, FIRST_PKS, HOLDS, MENTIONS, PKS, TOTAL, UNCLEAR
from interp.core import statistics
from tests.account_oracle import dense


def test_the_difference_of_two_means_is_welchs():
    draw = np.random.default_rng(0).normal
    first, second = draw(1, 3, 9), draw(0, 1, 30)
    found = statistics.difference(statistics.mean(first), statistics.mean(second))
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    )


def means(**by_measure):
    """Each measure's mean on known and on invented facts, with intervals of ±1."""
    names = {"mentions": MENTIONS, "total": TOTAL, "ffns": FFNS, "pks": PKS, "first": FIRST_PKS}
    return {
        (names[name], facts): statistics.Estimate(30, mean, mean - 1, mean + 1)
        for name, pair in by_measure.items()
        for facts, mean in zip(("known", "invented"), pair, strict=True)
    }


@pytest.mark.parametrize(
    ("test", "found", "verdict"),
    [
        (families.heads_outweigh, means(mentions=(-5, -7), total=(-2, -9)), HOLDS),
        (families.heads_outweigh, means(mentions=(-5, -7), total=(2, -9)), FAILS),
        (families.heads_outweigh, means(mentions=(-5, -7), total=(-0.5, -9)), UNCLEAR),
        (families.ffns_push_back, means(ffns=(2, -2)), HOLDS),
        (families.ffns_push_back, means(ffns=(5, 2)), FAILS),
        (families.ffns_push_back, means(ffns=(-2, -5)), FAILS),
        (families.ffns_push_back, means(ffns=(1.1, 0.9)), UNCLEAR),
        (families.pks_shows_no_memory, means(pks=(2, 3), first=(0, 0)), HOLDS),
        (families.pks_shows_no_memory, means(pks=(2, 3), first=(3, 0)), FAILS),
        (families.pks_shows_no_memory, means(pks=(0.5, 0), first=(0, 0)), UNCLEAR),
    ],
)
def test_the_verdicts(test, found, verdict):
    assert test(found) == verdict


def test_the_bundled_study_on_another_model(model_folder, tmp_path, monkeypatch, bare_pages):
    def every_other_is_known(run):
        ids = sorted(set(run.contexts["example_id"]))
        is_real = run.manifest["data"]["name"] == "demo"
        known = ["known" if is_real and id_[-1] in "02468" else "unknown" for id_ in ids]
        return pd.DataFrame({"example_id": ids, "known": known})

    study = interp.run_study("families", model=model_folder, limit=8, max_new_tokens=2, out=tmp_path)
    monkeypatch.setattr(interp.Run, "_known", property(every_other_is_known))
    exhibit = interp.open_study(tmp_path).exhibits()["families"]
    table = exhibit.table.set_index(["measure", "facts"])
    (_, real), (_, invented) = study.runs("account")
    assert set(real.accounts["target"]) == {"decision"}
    known = real.accounts[real.accounts["example_id"].str[-1].isin(list("02468"))]
    for facts, rows in {"known": known, "invented": invented.accounts}.items():
        ffns = [dense(cell).sum() for cell in rows.query("condition == 'counter-all'")["ffn"]]
        assert table.loc[(FFNS, facts), ["n", "mean"]].tolist() == pytest.approx([len(ffns), np.mean(ffns)], abs=1e-5)
    assert exhibit.caption.count("That ") == 3
    assert len(study.table("account", "account")) == 2 * len(real.account())


def test_probes_and_accounts_in_one_grid_need_a_target(tmp_path):
    (tmp_path / "both.toml").write_text('[[grid]]\nwork = ["probe", "account"]')
    with pytest.raises(interp.InterpError, match="different targets"):
        interp.run_study(tmp_path / "both.toml", dry_run=True)
