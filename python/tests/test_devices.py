import json

import pytest
from conftest import command

import gbrnn


def test_devices_are_the_commands():
    printed = [json.loads(line) for line in command("devices", "--json").stdout.splitlines()]
    assert printed and gbrnn.devices() == printed


def test_the_built_in_cases_pass():
    comparisons = gbrnn.check(backend="cpu")
    assert len(comparisons) > 100 and all(row["ok"] for row in comparisons)
    assert f"{len(comparisons)} of {len(comparisons)} tensors agree" in repr(comparisons)


def test_a_model_is_checked_on_both_backends(tiny, reviews):
    assert {row["backend"] for row in gbrnn.check(tiny, reviews)} == {"cpu", "gpu"}


def test_bench_sweeps_over_lists():
    rows = gbrnn.bench(backend="cpu", sentences=40, epochs=1, batch_size=[5, 20], profile=True)
    assert [row["batch_size"] for row in rows] == [5, 20]
    assert all(row["sentences_per_second"] > 0 and row["profile"] for row in rows)
    with pytest.raises(ValueError, match="unexpected argument"):
        gbrnn.bench(speed=11)
