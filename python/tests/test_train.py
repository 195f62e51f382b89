import json

import numpy as np
import pandas as pd
import pytest
from conftest import REVIEWS, TINY, command

import gbrnn

TEXT = "The [[motor]] is strong but the [[battery]] dies"


def train(data, **settings):
    return gbrnn.train(data, **{"progress": False, **TINY, **settings})


def test_a_path_trains_the_commands_model(tiny, tmp_path):
    settings = [f"--set={key}={value}" for key, value in TINY.items()]
    command("train", "--train", REVIEWS, *settings, "--out", tmp_path / "theirs", check=True)
    tiny.save(tmp_path / "ours")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()


def test_a_frame_and_records_train_like_their_file(tiny, reviews):
    renamed = reviews.rename(columns={"text": "Review", "span": "aspect", "label": "sentiment"})
    for data in [reviews, renamed, reviews.to_dict("records")]:
        assert train(data).predict(TEXT) == tiny.predict(TEXT)


def test_the_default_fine_tunes_the_built_in_model_and_says_so(reviews, capsys):
    model = gbrnn.train(reviews, epochs=2, members=1)
    assert [it.label for it in model.predict(TEXT).spans] == ["positive", "negative"]
    assert [epoch["epoch"] for epoch in model.history] == [1, 2]
    shown = capsys.readouterr().err
    assert 'init="none"' in shown and "`span` as span" in shown and "epoch  2" in shown


def test_settings_take_pythons_types(reviews, capsys):
    model = train(
        reviews,
        epochs=np.int64(1),
        l2=0,
        down_dim=None,
        label_map={"neutral": None, "positive": 1, "negative": 0},
        class_weights={0: 2.0},
    )
    assert model.classes == ["0", "1"]
    assert model.info()["config"]["class_weights"] == {"0": 2.0}
    assert capsys.readouterr().err == ""


def test_a_preset_or_a_config_file_lies_under_the_settings(reviews, tmp_path):
    paper = gbrnn.train(reviews, preset="paper", epochs=1, progress=False).info()
    assert (paper["activation"], paper["config"]["epochs"]) == ("sigmoid", 1)
    (tmp_path / "run.toml").write_text(f"train = {json.dumps(str(REVIEWS))}\nseed = 7")
    assert train(None, preset=tmp_path / "run.toml").info()["config"]["seed"] == 7


def test_a_model_is_a_start(tiny, reviews):
    further = gbrnn.train(reviews, init=tiny, epochs=1, progress=False)
    assert further.info()["learned_dim"] == TINY["learned_dim"]


def test_a_dev_set_that_overlaps_is_a_warning(reviews):
    with pytest.warns(UserWarning, match="20 dev examples") as caught:
        train(reviews, dev=reviews[:20])
    assert caught[0].filename == __file__


def test_a_row_without_a_text_is_skipped_as_in_a_table(capsys):
    texts = ["good", "bad", None, "fine", "awful"]
    train(pd.DataFrame({"text": texts, "label": [1, 0, 1, 1, 0]}), progress=True)
    assert "skipped 1 texts without words" in capsys.readouterr().err


def test_corrected_predictions_are_training_data(english):
    results = english.predict(["[[Android]] beats [[iOS]]", "It is red", None]).to_pandas()
    results["label"] = ["a", "b", "c", None]
    assert train(results).classes == ["a", "b", "c"]


def test_errors_name_the_cause_and_the_remedy(reviews):
    with pytest.raises(ValueError, match="did you mean `epochs`"):
        train(reviews, epoch=3)
    with pytest.raises(ValueError, match="`dropout` must be"):
        train(reviews, dropout=2)
    with pytest.raises(ValueError, match="`label` column"):
        train(reviews.text)
    with pytest.raises(ValueError, match="nothing to train on"):
        train(None)
    with pytest.raises(RuntimeError, match="lower `learning_rate`"):
        train(reviews, learning_rate=1e9)
    reviews.loc[2, "span"] = "saddlebags"
    with pytest.raises(ValueError, match="record 3: .*skip_bad=True"):
        train(reviews)
    assert len(train(reviews, skip_bad=True).classes) == 3


def test_the_gpu_agrees_with_the_cpu(tiny, reviews):
    model = train(reviews, backend="gpu")
    expected = tiny.predict(reviews).probabilities()
    assert model.to("gpu").predict(reviews).probabilities() == pytest.approx(expected, abs=1e-3)


def test_a_saved_model_answers_the_same(tiny, tmp_path):
    tiny.save(tmp_path / "full")
    tiny.save(str(tmp_path / "small"), quantized=True)
    assert gbrnn.load(tmp_path / "full").predict(TEXT) == tiny.predict(TEXT)
    assert (tmp_path / "small").stat().st_size < (tmp_path / "full").stat().st_size
    (tmp_path / "notes").write_text("not a model")
    with pytest.raises((ValueError, OSError), match="notes"):
        tiny.save(tmp_path / "notes")


def test_scores_are_the_commands(english, reviews):
    printed = json.loads(command("eval", "english", REVIEWS, "--json", "--per-member").stdout)
    del printed["file"]
    assert english.evaluate(reviews, per_member=True) == printed
    with pytest.raises(ValueError, match="no labels"):
        english.evaluate(reviews.text)
    with pytest.raises(ValueError, match="label_map="):
        english.evaluate(reviews.assign(label="other"))


def test_a_row_with_a_span_but_no_text_is_skipped(reviews, capsys):
    gbrnn.train(reviews.assign(text=reviews.text.where(reviews.index > 0)), epochs=1, members=1)
    assert "skipped 1 texts without words" in capsys.readouterr().err


def test_a_table_is_no_setting(reviews):
    with pytest.raises(TypeError, match="evaluate"):
        gbrnn.train(reviews, test=reviews)
