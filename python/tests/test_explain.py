from xml.etree import ElementTree

import pytest
from conftest import command

MARKED = "[[Android]] beats [[iOS]]"


def test_one_text_is_the_commands_picture_and_outline(english, tmp_path):
    explanation = english.explain(MARKED)
    explanation.save(tmp_path / "ours.svg")
    command("explain", "english", "--text", MARKED, "--out", tmp_path / "theirs.svg", check=True)
    assert (tmp_path / "ours.svg").read_bytes() == (tmp_path / "theirs.svg").read_bytes()
    assert explanation.svg in explanation._repr_html_()
    assert explanation.outline == command("explain", "english", "--text", MARKED).stdout


def test_many_texts_are_a_page_in_a_frame(english, tiny, reviews, tmp_path):
    explanation = english.explain(reviews, against=tiny, limit=3)
    assert "3 of 100 texts" in explanation.html and "the other model" in explanation.html
    assert explanation._repr_svg_() is None
    assert explanation._repr_html_().startswith("<iframe sandbox")
    with pytest.raises(ValueError, match="one text"):
        explanation.save(tmp_path / "many.svg")


def test_a_users_text_stays_text(english):
    text = '"><script>alert(1)</script> \x1b[31m is [[great]]'
    one, many = english.explain(text), english.explain([text, text])
    assert "<script" not in one._repr_html_() + many._repr_html_() + many.html
    assert "\x1b" not in repr(one)
    assert ElementTree.fromstring(one.svg).tag.endswith("svg")


def test_a_bad_row_is_a_warning(english):
    with pytest.warns(UserWarning, match="missing"):
        assert english.explain([None, MARKED]).svg
    with pytest.raises(ValueError, match="no text"):
        english.explain("")
