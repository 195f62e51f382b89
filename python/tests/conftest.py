import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import gbrnn

ROOT = Path(__file__).parents[2]
REVIEWS = ROOT / "examples/reviews.csv"
# A network that trains in a moment.
TINY = dict(init="none", vectors="none", subwords=0, learned_dim=12, members=1, epochs=2)


def command(*arguments, **options):
    """Runs the `gbrnn` command that the wheel installs."""
    script = Path(sys.executable).with_name("gbrnn")
    return subprocess.run([script, *arguments], capture_output=True, text=True, **options)


def python(program):
    """Runs a program in an interpreter of its own, and gives what it prints."""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=300, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="session")
def english():
    return gbrnn.load()


@pytest.fixture
def reviews():
    return pd.read_csv(REVIEWS)


@pytest.fixture(scope="session")
def tiny():
    return gbrnn.train(REVIEWS, progress=False, **TINY)
