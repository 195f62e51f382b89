"""Threads, signals, pickles and forks."""

import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import REVIEWS, TINY, command, python

import gbrnn

TEXT = "The [[motor]] is strong but the [[battery]] dies"


def test_models_pickle(english, tiny):
    for model in [english, tiny, tiny.to("gpu", threads=1)]:
        copy = pickle.loads(pickle.dumps(model))
        assert copy.predict(TEXT) == model.to("cpu").predict(TEXT)
        assert copy.history == model.history


def test_threads_share_a_model(english):
    batches = [[f"{TEXT} {number}"] * (1 + 40 * (number % 4)) for number in range(24)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(english.predict, batches))
    for predictions, batch in zip(together, batches):
        assert predictions.probabilities() == pytest.approx(
            english.predict(batch).probabilities(), abs=1e-5
        )


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_a_forked_process_predicts_and_trains(backend):
    program = f"""
import multiprocessing, gbrnn
model = gbrnn.load(backend={backend!r})
texts = ["[[Android]] beats iOS"] * 300
model.predict(texts), model.predict(texts[0])

def work(_):
    global model
    labels = model.predict(texts)[-1].spans[0].label, model.predict(texts[0]).spans[0].label
    del model
    return labels, gbrnn.train({str(REVIEWS)!r}, progress=False, **{TINY!r})

with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
    for labels, trained in pool.map(work, range(2), chunksize=1):
        print(*labels, len(trained.predict(texts)))
print(model.predict(texts[0]).spans[0].label)
"""
    assert python(program).splitlines() == [*["positive positive 300"] * 2, "positive"]


def test_a_forked_process_is_refused_its_parents_gpu():
    program = """
import os, gbrnn
gbrnn.devices()
if os.fork() == 0:
    try:
        gbrnn.load(backend="gpu")
    except RuntimeError as error:
        print(error)
else:
    os.wait()
"""
    assert "was forked" in python(program)


def test_a_spawned_process_takes_a_model_and_gives_predictions():
    program = """
import multiprocessing, gbrnn
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(pool.apply(gbrnn.load().predict, (["I love it"],))[0].label)
"""
    assert python(program) == "positive"


@pytest.mark.parametrize(
    "work",
    [
        lambda model: gbrnn.train(REVIEWS, progress=False, **TINY | {"epochs": 10**9}),
        lambda model: model.predict([TEXT * 200] * 20_000),
        lambda model: model.evaluate([{"text": TEXT * 8, "label": "neutral"}] * 200_000),
    ],
    ids=["train", "predict", "evaluate"],
)
def test_another_thread_runs_beside_the_work_and_ctrl_c_stops_it(english, work):
    # The timer can raise the signal only while the work does not hold the GIL.
    timer = threading.Timer(1, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            work(english.to(threads=1))
    finally:
        timer.cancel()
    assert english.predict("I love it").label == "positive"


def test_the_command_has_its_exit_statuses_and_stops_at_ctrl_c():
    assert command("--version").stdout.split() == ["gbrnn", gbrnn.__version__]
    assert [command(*it).returncode for it in [["nonsense"], ["info", "absent"]]] == [2, 1]
    script = Path(sys.executable).with_name("gbrnn")
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with subprocess.Popen([script, "predict", "english", "--json"], **pipes) as process:
        print("I love it", file=process.stdin, flush=True)
        assert "positive" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT


def test_pandas_and_scikit_learn_are_optional():
    program = """
import sys
sys.modules.update(pandas=None, sklearn=None)
from gbrnn import *
import gbrnn
print(load().predict(["I love it"]).to_columns()["label"])
try:
    gbrnn.Classifier
except ImportError as error:
    print(error)
"""
    assert python(program).startswith("['positive']\ngbrnn.Classifier needs scikit-learn")
