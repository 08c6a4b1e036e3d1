"""The built-in contrast decoders, against a plain loop with SciPy's divergence."""

import math

import pytest
from scipy.spatial.distance import jensenshannon

import interp
from interp import Decoder, InterpError
from tests import tiny
from tests.model.generation.test_decoders import SETTINGS, by_a_plain_loop, texts

pytestmark = [pytest.mark.usefixtures("bare_pages"), pytest.mark.filterwarnings("ignore:The top 2 leave out")]


def divergence(shown, unaided):
    return jensenshannon(shown.double().exp(), unaided.double().exp()) ** 2


def signed(shown, unaided):
    return 1 + (1 if shown.max() > unaided.max() else -1) * divergence(shown, unaided) / math.log(2)


@pytest.mark.usefixtures("either_loop")
@pytest.mark.parametrize(
    ("settings", "tau"),
    [
        ({"contrast": 0.5}, lambda *_: 0.5),
        ({"decoder": "cad"}, lambda *_: 2),
        ({"decoder": "adacad"}, lambda *sides: 1 + divergence(*sides)),
        ({"decoder": "signed-contrast"}, signed),
    ],
)
def test_each_follows_its_definition(model, settings, tau):
    def scores(_, shown, unaided):
        return tau(shown, unaided) * shown + (1 - tau(shown, unaided)) * unaided

    run = interp.evaluate("demo", model, **SETTINGS | settings | {"limit": 12})
    assert texts(run) == list(by_a_plain_loop(model, run, scores))
    assert texts(run) != list(by_a_plain_loop(model, run, lambda _, shown, __: shown))


@pytest.mark.usefixtures("either_loop")
@pytest.mark.parametrize("shape", ["llama", "mistral, a window", "mpt"])
@pytest.mark.parametrize("penalty", [1.0, 1.5])
def test_tau_1_is_plain_and_tau_0_is_closed_book(shape, penalty):
    model = interp.load_model(tiny.network(**tiny.SHAPES[shape]), tiny.tokenizer())
    settings = SETTINGS | {"max_new_tokens": 12, "repetition_penalty": penalty}
    plain = interp.evaluate("demo", model, **settings)
    assert texts(interp.evaluate("demo", model, contrast=1, **settings)) == texts(plain)
    assert texts(interp.evaluate("demo", model, contrast=0, **settings)) == texts(plain, "closed-book") != texts(plain)


def test_both_caches_are_kept(model, monkeypatch):
    from tests.model.generation.test_local import watch_inputs

    fed = []
    watch_inputs(monkeypatch, lambda ids: fed.append(ids.numel()))
    run = interp.evaluate("demo", model, decoder="cad", **SETTINGS)
    costs = run.costs.assign(tokens=lambda rows: rows["prompt_tokens"] + SETTINGS["max_new_tokens"])
    # The closed-book prompt is read for the decoder, and again for the answer that decides what is known.
    assert sum(fed) <= costs["tokens"].sum() + costs.query("stage == 'closed-book'")["tokens"].sum()


def test_a_users_decoder_may_have_one_of_their_names_and_never_shares_their_folder(model, tmp_path):
    own = interp.evaluate(
        "demo", model, decoder=Decoder("cad", lambda step: step.logits), out=tmp_path / "run", **SETTINGS
    )
    assert texts(own) == texts(interp.evaluate("demo", model, **SETTINGS))
    with pytest.raises(InterpError, match="another definition of the decoder cad"):
        interp.evaluate("demo", model, decoder="cad", out=tmp_path / "run", **SETTINGS)


def test_a_study_shares_no_completion_between_two_taus(model_folder, tmp_path):
    (tmp_path / "taus.toml").write_text(
        f'models = ["{model_folder}"]\n[settings]\nlimit = 3\ncondition = "clean"\nmax_new_tokens = 6\n'
        "[[grid]]\neach.contrast = [0, 1]"
    )
    closed_book, plain = (
        run for _, run in interp.run_study(tmp_path / "taus.toml", out=tmp_path / "out", progress=False).runs()
    )
    assert texts(closed_book) == texts(plain, "closed-book") != texts(plain)
    assert dict(closed_book.header())["Decoder"] == "contrast, tau 0"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"contrast": -1}, "at least 0"),
        ({"contrast": math.nan}, "at least 0"),
        ({"contrast": math.inf}, "at most 100"),
        ({"contrast": 2, "decoder": "cad"}, "either it or --decoder"),
        ({"contrast": 2, "server": "http://127.0.0.1:9/v1"}, "Leave out --server"),
        ({"decoder": "ada-cad"}, "adacad"),
    ],
)
def test_bad_settings_are_refused(model, settings, message):
    with pytest.raises(InterpError, match=message):
        interp.evaluate("demo", model, **settings)
