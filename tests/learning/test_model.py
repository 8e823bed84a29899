"""A training's options, and a model's predictions and file."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest

from tests.learning.cases import EXAMPLES, LINEAR, LOGISTIC
from tgdp import InputError, Model, Training, load_model
from tgdp.learning.network import Run

PRIVACY = {"epsilon": 1, "delta": 1e-6}


def model_of(features, weights):
    return Model.untrained(Training.of(features, initial=weights, **PRIVACY))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": None}, "needs epsilon and delta"),
        ({"delta": 0}, "delta"),
        ({"epsilon": "nan"}, "epsilon"),
        ({"rounds": 0}, "rounds"),
        ({"clip": -1}, "clip"),
        ({"momentum": 1}, "momentum"),
        ({"learning_rate": "inf"}, "learning rate"),
        ({"initial": [1, 2]}, "take 4 weights"),
        ({"initial": [0, 0, 0, np.nan]}, "NaN"),
        ({"initial": {"a": 1}}, "array of numbers"),
        ({"initial": "nowhere.npz"}, "cannot read nowhere.npz"),
        ({"features": "nowhere.toml"}, "nowhere.toml: cannot read"),
        ({"features": __file__}, "not a features file"),
        ({"function": "f"}, "either"),
        ({"features": None, "function": "f"}, "needs initial"),
        ({"features": None, "function": "f", "initial": [0]}, "needs clip"),
        ({"features": None, "function": "f", "initial": [0], "clip": 1, "unit": "row"}, "unit row"),
    ],
)
def test_wrong_options_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        Training.of(**{"features": LOGISTIC, **PRIVACY, **options})


def test_a_features_file_as_windows_saves_it(tmp_path):
    text, saved = (EXAMPLES / "adult.toml").read_text(), tmp_path / "features.toml"
    saved.write_text(text, "utf-8-sig", newline="\r\n")
    assert Training.of(saved, **PRIVACY) == Training.of(EXAMPLES / "adult.toml", **PRIVACY)
    saved.write_text(text, "utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        Training.of(saved, **PRIVACY)


def test_predictions_and_scores():
    rows = {"x": [1, -5, None], "kind": ["a", "b", "other"]}
    logistic = model_of(LOGISTIC, [0.5, 2, 1, -1])
    assert logistic.coefficients == {"(intercept)": 0.5, "x": 2, "kind = a": 1, "kind = b": -1}
    chances = 1 / (1 + np.exp([-3.5, 2.5, -0.5]))
    assert logistic.predict(rows) == pytest.approx(chances)
    assert logistic.score({**rows, "sick": ["yes", "yes", "?"]}) == pytest.approx(
        {"accuracy": 0.5, "log_loss": -np.log(chances[:2]).mean(), "rows": 2, "unlabelled": 1}
    )
    linear = model_of(LINEAR, [0.2, 0.5, 0.5, 0])
    assert linear.predict(rows) == pytest.approx([100, 35, 60])
    assert linear.score({**rows, "dose": [103, None, 56]}) == pytest.approx(
        {"rmse": 12.5**0.5, "mae": 3.5, "rows": 2, "unlabelled": 1}
    )


@pytest.fixture
def saved(tmp_path):
    model = replace(model_of(LINEAR, [1, 2, 3, 4]), average=np.ones(4), rounds=("a",), lost=1)
    model.save(tmp_path / "model")
    return model, tmp_path / "model"


def test_a_model_loads_as_it_was_saved(saved):
    model, path = saved
    loaded = load_model(path)
    assert (loaded.to_json(), loaded.training) == (model.to_json(), model.training)
    assert (loaded.run, loaded.position.tolist()) == (model.run, [1, 2, 3, 4])


def test_a_failed_write_leaves_the_old_file(saved, monkeypatch):
    model, path = saved
    before = path.read_bytes()

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"cannot write the model.*No space"):
        replace(model, lost=0).save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_damage_is_reported_or_harmless(saved):
    model, path = saved
    whole = path.read_bytes()
    for at in range(0, len(whole), 7):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert load_model(path).to_json() == model.to_json()
            except InputError as error:
                assert "damaged" in str(error)


def test_a_later_format_and_a_foreign_file_are_refused_and_kept(tmp_path):
    path, header = tmp_path / "model.npz", json.dumps({"version": 2}).encode()
    for arrays, message in [
        ({"tgdp": np.frombuffer(header, np.uint8)}, "format version 2"),
        ({"mine": np.ones(3)}, "not a tgdp model"),
        ({"pickled": np.array([{}])}, "not a numpy"),
    ]:
        np.savez(path, **arrays)
        before = path.read_bytes()
        with pytest.raises(InputError, match=message):
            Run(LOGISTIC, checkpoint=path, **PRIVACY)
        assert path.read_bytes() == before


def test_a_checkpoint_resumes_only_its_own_training(saved):
    model, path = saved
    assert Run(checkpoint=path).model.run == model.run
    assert Run(LINEAR, initial=[1, 2, 3, 4], checkpoint=path, **PRIVACY).model.run == model.run
    with pytest.raises(InputError, match="differs in epsilon, initial"):
        Run(LINEAR, checkpoint=path, epsilon=2, delta=1e-6)
    replace(model, run="").save(path)
    with pytest.raises(InputError, match="simulated"):
        Run(checkpoint=path)
