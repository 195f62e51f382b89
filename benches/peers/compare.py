"""Sets up the peers, runs them in turns with gbrnn, and prints how many times faster gbrnn is.

    python3 benches/peers/compare.py target/release/gbrnn DATA_FOLDER [--suite commands|gpu]

Each figure is the median over the rounds. A ratio is taken within each round, and its least and
greatest value follow it. On the CPU a peer runs with several thread counts in every round, and
the best median counts.
"""

import argparse
from dataclasses import dataclass
import json
import os
from pathlib import Path
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

HERE = Path(__file__).parent
SST, TWEETS, VECTORS = "sst/train.txt", "bench/tweets.trees", "vectors/glove-100d.txt.gz"
RATE = "sentences_per_second"
# These two pin OpenBLAS to older and slower kernels.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}


@dataclass(frozen=True)
class Case:
    name: str
    data: str = SST
    mode: str = "train"
    batch_size: int = 30
    fixed: int = 100
    learned: int = 30
    repeat: int = 1

    def flags(self) -> list[object]:
        return ["--mode", self.mode, "--batch-size", self.batch_size, "--repeat", self.repeat]


SUITES = {
    "cpu": [
        Case("train, SST, batch 30"),
        Case("train, tweets, batch 30", data=TWEETS),
        Case("infer, SST, batch 512", mode="infer", batch_size=512),
        Case("infer, SST, batch 1", mode="infer", batch_size=1),
        Case("train, SST, n = 32", fixed=24, learned=8),
        Case("train, SST, n = 300", fixed=270, learned=30),
    ],
    "commands": [Case("train, SST"), Case("train, tweets", data=TWEETS)],
    "gpu": [
        Case("train, SST, batch 30"),
        Case("train, SST, batch 4096", batch_size=4096, repeat=24),
        Case("infer, SST, batch 4096", mode="infer", batch_size=4096, repeat=24),
    ],
}
# For each column of a table: its heading, the contestant, and which of its figures.
PEERS = [
    ("PyTorch `manual`", "manual", RATE),
    ("PyTorch `tuned`", "tuned", RATE),
    ("DyNet", "dynet", RATE),
]
COMMAND_PEERS = [
    ("PyTorch `manual`", "manual", RATE),
    ("Its epochs alone", "manual", "timed_inside"),
]


def run(command: list[object], timeout: float | None = None) -> dict[str, Any]:
    """The JSON that a command prints with the time that it took, or why it printed none."""
    words = [str(word) for word in command]
    started = time.perf_counter()
    try:
        done = subprocess.run(
            words, env=ENVIRONMENT, capture_output=True, text=True, timeout=timeout, check=True
        )
    except subprocess.CalledProcessError as failure:
        return {"error": failure.stderr.strip().rsplit("\n", 1)[-1]}
    except subprocess.TimeoutExpired:
        return {"error": f"stopped after {timeout} s"}
    result: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    return result | {"command_seconds": time.perf_counter() - started}


def set_up(backend: str) -> Path:
    """A Python with the peers. On the CPU, conda-forge's OpenBLAS build is the fastest PyTorch."""
    folder = HERE.parent.parent / "target" / f"peers-{backend}"
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        if backend == "cpu" and shutil.which("micromamba"):
            packages = ["python=3.11", "pip", "pytorch=*=cpu_generic*", "libblas=*=*openblas"]
            create = ["micromamba", "create", "-qy", "-c", "conda-forge", "-p", str(folder)]
            subprocess.run(create + packages, stdout=sys.stderr, check=True)
        else:
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "torch", "numpy"], check=True)
        if backend == "cpu":
            subprocess.run([python, "-m", "pip", "install", "-q", "dynet38"], check=False)
        (folder / "ready").touch()
    return python


def contestants(case: Case, args: argparse.Namespace) -> dict[str, list[list[object]]]:
    """For each contestant, the commands whose fastest counts."""
    data = args.data / case.data
    torch = [args.python, HERE / "torch_peer.py", data, "--device", args.device, *case.flags()]
    torch += ["--fixed", case.fixed, "--learned", case.learned]
    cores = os.cpu_count() or 1
    counts = sorted({1, max(cores // 2, 1), cores}) if args.backend == "cpu" else [cores]

    def peer(style: str, epochs: int) -> list[list[object]]:
        return [[*torch, "--style", style, "--epochs", epochs, "--threads", n] for n in counts]

    if args.suite == "commands":
        ours = [args.gbrnn, "train", "paper", "--json", "--backend", "cpu", "--train", data]
        ours += ["--vectors", args.data / VECTORS, "--epochs", args.epochs, "--out", args.model]
        # The peer adds an epoch of warm-up.
        return {"gbrnn": [ours], "manual": peer("manual", args.epochs - 1)}
    ours = [args.gbrnn, "bench", "--json", "--backend", args.backend, "--data", data, *case.flags()]
    ours += ["--fixed-dim", case.fixed, "--learned-dim", case.learned]
    commands = {"gbrnn": [[*ours, "--profile"] if args.backend == "gpu" else ours]}
    commands |= {style: peer(style, args.peer_epochs) for style in ["manual", "tuned"]}
    if args.suite == "cpu" and case == SUITES["cpu"][0]:
        commands["dynet"] = [[args.python, HERE / "dynet_peer.py", data]]
    return commands


def measure(case: Case, args: argparse.Namespace) -> dict[str, Any]:
    def timed(command: list[object]) -> dict[str, Any]:
        result = run(command, args.timeout)
        if args.suite != "commands" or "error" in result:
            return result
        sentences = args.epochs * len((args.data / case.data).read_bytes().splitlines())
        return result | {RATE: sentences / result["command_seconds"], "timed_inside": result[RATE]}

    commands = contestants(case, args)
    tried: dict[str, list[list[dict[str, Any]]]] = {
        name: [[] for _ in choices] for name, choices in commands.items()
    }
    for _ in range(args.rounds):
        for name, choices in commands.items():
            for command, results in zip(choices, tried[name]):
                results.append(timed(command))

    def median_rate(results: list[dict[str, Any]]) -> float:
        if any("error" in result for result in results):
            return 0.0
        return float(statistics.median(result[RATE] for result in results))

    runs = {name: max(choices, key=median_rate) for name, choices in tried.items()}
    rates = {}
    for name, results in runs.items():
        if errors := [result["error"] for result in results if "error" in result]:
            print(f"{case.name}: {name} failed: {errors[0]}", file=sys.stderr)
        else:
            rates[name] = median_rate(results)
    return {"case": case.name, RATE: rates, "runs": runs}


def row(result: dict[str, Any], peers: list[tuple[str, str, str]]) -> str:
    if "gbrnn" not in result[RATE]:
        return f"| {result['case']} | failed |{' |' * len(peers)}"

    def cell(peer: str, figure: str) -> str:
        if peer not in result[RATE]:
            return ""
        rates = [one[figure] for one in result["runs"][peer]]
        ratios = [ours[RATE] / rate for ours, rate in zip(result["runs"]["gbrnn"], rates)]
        spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
        return f"{statistics.median(rates):,.0f}: {statistics.median(ratios):.1f}x ({spread})"

    cells = [result["case"], f"{result[RATE]['gbrnn']:,.0f}"]
    return f"| {' | '.join(cells + [cell(peer, figure) for _, peer, figure in peers])} |"


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("gbrnn", type=Path, help="the built command")
    cli.add_argument("data", type=Path, help=f"a folder with {SST}, {TWEETS} and {VECTORS}")
    cli.add_argument("--suite", choices=SUITES, default="cpu")
    cli.add_argument("--python", help="a Python that has PyTorch; by default one is set up")
    cli.add_argument("--device", help="PyTorch's; by default cpu, cuda, or on a Mac mps")
    cli.add_argument("--only", default="", help="runs the cases that have this in their name")
    cli.add_argument("--batch-sizes", type=int, nargs="+", help="trains on SST at these instead")
    cli.add_argument("--rounds", type=int, default=7)
    cli.add_argument("--epochs", type=int, default=10, help="of a whole command")
    cli.add_argument("--peer-epochs", type=int, default=1)
    cli.add_argument("--timeout", type=float, help="seconds allowed to each run")
    cli.add_argument("--json", type=Path, help="a file for the figures of each run that counts")
    args = cli.parse_args()
    args.backend = "gpu" if args.suite == "gpu" else "cpu"
    args.gbrnn, args.python = args.gbrnn.resolve(), args.python or set_up(args.backend)
    accelerator = "mps" if sys.platform == "darwin" else "cuda"
    args.device = args.device or ("cpu" if args.backend == "cpu" else accelerator)
    scratch = tempfile.TemporaryDirectory()
    args.model = Path(scratch.name) / "model.safetensors"

    peers = COMMAND_PEERS if args.suite == "commands" else PEERS
    print(f"| Sentences a second | gbrnn | {' | '.join(heading for heading, _, _ in peers)} |")
    print(f"|---|--:|{'--:|' * len(peers)}")
    results = []
    sized = [Case(f"batch {size}", batch_size=size) for size in args.batch_sizes or []]
    for case in (case for case in sized or SUITES[args.suite] if args.only in case.name):
        results.append(measure(case, args))
        print(row(results[-1], peers), flush=True)
        if args.json:
            args.json.write_text("".join(json.dumps(result) + "\n" for result in results))
    sys.exit(any("gbrnn" not in result[RATE] for result in results))


if __name__ == "__main__":
    main()
