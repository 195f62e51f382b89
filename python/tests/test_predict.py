import json
import pickle
from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import REVIEWS, command

import gbrnn

MARKED = "[[Android]] beats [[iOS]]"


def test_marked_phrases_are_labelled(english):
    prediction = english.predict(MARKED)
    assert prediction.text == "Android beats iOS"
    assert [(it.text, it.label) for it in prediction.spans] == [
        ("Android", "positive"),
        ("iOS", "negative"),
    ]
    span = prediction.spans[0]
    assert list(span.probabilities) == english.classes
    assert span.score == pytest.approx(
        span.probabilities["positive"] - span.probabilities["negative"]
    )
    assert repr(span) == "Span(text='Android', start=0, end=7, label='positive')"


def test_a_prediction_is_the_commands_json(english):
    printed = command("predict", "english", "--text", MARKED, "--json").stdout
    assert english.predict(MARKED).to_dict() == json.loads(printed)


@pytest.mark.parametrize("before", ["", "😀 Café ", "cut short \ud83d ", "a\0b\r\n"])
def test_offsets_index_the_python_string(english, before):
    text = before + "I love Android"
    (span,) = english.predict(text, targets="android").spans
    assert text[span.start : span.end] == span.text == "Android"


def test_a_bad_text_is_an_error_for_its_row_alone(english):
    texts = [None, "I love it", float("nan"), pd.NA, 7, "word " * 10_001, "", "I hate it"]
    predictions = english.predict(texts)
    assert [it.label for it in predictions] == [None, "positive", *[None] * 5, "negative"]
    errors = [it.error for it in predictions]
    assert errors[0] == errors[2] == errors[3] == "the text is missing"
    assert "int" in errors[4] and "10,000" in errors[5]
    assert errors[1] is errors[6] is errors[7] is None
    rows = english.predict(pd.DataFrame({"text": [None, "I love it"]}))
    assert rows[0].error.startswith("<data>, record 1: ") and rows[1].label == "positive"


def test_one_bad_text_raises(english):
    with pytest.raises(ValueError, match="10,000"):
        english.predict("word " * 10_001)
    for wrong in [None, 3, b"bytes", {"text": "I love it"}]:
        with pytest.raises(TypeError, match="expected texts"):
            english.predict(wrong)


@pytest.mark.parametrize("container", [tuple, iter, np.array, pd.Series, pl.Series])
def test_any_container_of_texts_serves(english, container):
    texts = [MARKED, "I hate it"]
    assert english.predict(container(texts)) == english.predict(texts)


def test_a_long_list_keeps_its_order(english):
    texts = [f"I {'love' if number % 3 else 'hate'} part {number}" for number in range(9000)]
    predictions = english.predict(texts)
    assert [it.text for it in predictions] == texts
    assert [it.record for it in predictions] == list(range(1, 9001))
    alone = english.to(threads=1).predict(texts[-3:])
    assert predictions.probabilities()[-3:] == pytest.approx(alone.probabilities(), abs=1e-5)


def test_targets_come_as_a_list_a_dict_or_a_file(english, tmp_path):
    (tmp_path / "brands.txt").write_text("Apple, iPhone\nSamsung\n")
    lists = [["Apple, iPhone", "Samsung"], {"Apple": ["iPhone"], "Samsung": []}]
    for targets in [*lists, tmp_path / "brands.txt"]:
        spans = english.predict("My iPhone beats any Samsung", targets=targets).spans
        assert [(it.text, it.target) for it in spans] == [("iPhone", "Apple"), ("Samsung",) * 2]
    with pytest.raises(ValueError, match="pathlib.Path"):
        english.predict("My iPhone", targets=str(tmp_path / "brands.txt"))


def test_the_frame_is_the_commands_table(english, reviews):
    printed = pd.read_csv(StringIO(command("predict", "english", REVIEWS).stdout), sep="\t")
    for data in [REVIEWS, reviews, reviews.to_dict("records"), pl.read_csv(REVIEWS)]:
        frame = english.predict(data).to_pandas()
        assert frame.pop("error").isna().all()
        expected = printed.drop(columns="error")
        pd.testing.assert_frame_equal(frame, expected, check_dtype=False, atol=1e-5)


def test_the_frame_has_the_inputs_index_and_fields(english):
    posts = pd.DataFrame(
        {"Body": ["Android beats iOS", None, "Fine"], "stars": [4, 2, 5], "by": ["=A1", None, "b"]},
        index=["x", "y", "z"],
    )
    predictions = english.predict(posts, targets=["Android", "iOS"])
    assert list(predictions[1:].to_pandas().index) == ["y", "z"]
    frame = predictions.to_pandas()
    assert list(frame.index) == ["x", "x", "y", "z"]
    assert list(frame.stars) == [4, 4, 2, 5] and frame.by.iloc[0] == "=A1"
    assert list(frame.target.dropna()) == ["Android", "iOS"]
    assert list(frame.error.notna()) == [False, False, True, False]


def test_kept_columns_keep_their_values_and_types(english):
    large = 1234567890123456789
    posts = pd.DataFrame(
        {
            "id": pd.array([None, large], "Int64"),
            "text": ["Android beats iOS", "Fine"],
            "day": pd.to_datetime(["2024-01-02", None]),
            "score": pd.array([large, None], "Int64"),
        },
        index=[7, 7],
    )
    frame = english.predict(posts, targets=["Android", "iOS"]).to_pandas()
    expected = posts.take([0, 0, 1]).rename(columns={"score": "input_score"})
    names = ["id", "day", "input_score"]
    pd.testing.assert_frame_equal(frame[names], expected[names])
    records = [{"text": "Fine", "reply_to": large}, {"text": "Fine"}]
    assert english.predict(records).to_pandas().reply_to[0] == large


def test_predictions_of_two_calls_make_no_table(english, reviews):
    predictions = english.predict(reviews.text[:2])
    predictions += english.predict(reviews.text[2:4])
    with pytest.raises(ValueError, match="several calls"):
        predictions.to_pandas()


def test_arrow_tables_and_arrays_of_one_column_hold_texts(english):
    texts = ["I love it", "I hate it"]
    for data in [pa.table({"text": texts}), pa.array(texts), np.array(texts)[:, None]]:
        assert [it.label for it in english.predict(data)] == ["positive", "negative"]


def test_a_missing_alias_is_refused(english):
    for aliases in [["iPhone", None], float("nan")]:
        with pytest.raises(TypeError, match="must be a string"):
            english.predict("None", targets={"Apple": aliases})


def test_no_texts_give_an_empty_table(english):
    predictions = english.predict(pd.Series([], dtype=str))
    assert predictions == [] and "p_positive" in predictions.to_pandas()
    assert predictions.probabilities().shape == (0, 3)


def test_reading_takes_the_configs_keys(english):
    assert english.predict(MARKED, no_marks=True).text == MARKED
    records = [{"a": "I love it", "b": "I hate it"}]
    with pytest.raises(ValueError, match='column={"text": '):
        english.predict(records)
    assert english.predict(records, column={"text": "b"})[0].label == "negative"
    with pytest.raises(TypeError, match="unknown field `epochs`"):
        english.predict(MARKED, epochs=3)


def test_features_are_arrays_with_the_tables_rows(english):
    with pytest.warns(RuntimeWarning, match="record 2: the text is missing"):
        features = english.features([MARKED, None, "Fine"])
    second = english.predict(MARKED, features=True).spans[1]
    assert features.dtype == second.up.dtype == np.float32
    assert features.shape == (4, len(second.up) + len(second.down))
    assert features[1] == pytest.approx(np.concatenate([second.up, second.down]), abs=1e-4)
    assert list(np.isnan(features).any(axis=1)) == [False, False, True, False]
    assert english.predict(MARKED).up is None


def test_all_nodes_are_in_post_order(english):
    nodes = english.predict("Android beats iOS", all_nodes=True).spans
    assert len(nodes) == 5 and nodes[-1].text == "Android beats iOS"


def test_predictions_pickle(english):
    texts = pd.Series([None, "Android beats iOS"], index=[5, 9])
    predictions = english.predict(texts, targets=["iOS"], features=True)
    copy = pickle.loads(pickle.dumps(predictions))
    assert copy == predictions and copy[0] != copy[1]
    pd.testing.assert_frame_equal(copy.to_pandas(), predictions.to_pandas())
    assert pickle.loads(pickle.dumps(predictions[1].spans[0])).target == "iOS"


def test_bad_arguments_are_ordinary_exceptions(english, tmp_path):
    with pytest.raises(FileNotFoundError):
        gbrnn.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError):
        english.predict(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="not a gbrnn model"):
        gbrnn.load(REVIEWS)
    with pytest.raises(ValueError, match="`cpu`"):
        gbrnn.load(backend="tpu")
    with pytest.raises(ValueError, match="threads"):
        gbrnn.load(threads=0)
    with pytest.raises(RuntimeError, match=r"gbrnn\.devices\(\)"):
        gbrnn.load(device="no such card")
    endless = {"text": "Fine"}
    endless["more"] = endless
    with pytest.raises(ValueError, match="nested"):
        english.predict([endless])
