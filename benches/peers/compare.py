"""Sets up the peers, runs them in turns with gbrnn, and prints how many times faster gbrnn is.

    python3 benches/peers/compare.py target/release/gbrnn DATA_FOLDER [--suite gpu]

Each figure is the median over the rounds. On the CPU a peer gets its fastest thread count.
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
from typing import Any

HERE = Path(__file__).parent
SST, TWEETS = "sst/train.txt", "bench/tweets.trees"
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
    "gpu": [
        Case("train, SST, batch 30"),
        Case("train, SST, batch 4096", batch_size=4096, repeat=24),
        Case("infer, SST, batch 4096", mode="infer", batch_size=4096, repeat=24),
    ],
}


def run(command: list[object], timeout: float | None = None) -> dict[str, Any]:
    """The JSON that a command prints, or the reason why it printed none."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words, env=ENVIRONMENT, capture_output=True, text=True, timeout=timeout, check=True
        )
    except subprocess.CalledProcessError as failure:
        return {"error": failure.stderr.strip().rsplit("\n", 1)[-1]}
    except subprocess.TimeoutExpired:
        return {"error": f"stopped after {timeout} s"}
    result: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    return result


def set_up(suite: str) -> Path:
    """A Python with the peers. On the CPU, conda-forge's OpenBLAS build is the fastest PyTorch."""
    folder = HERE.parent.parent / "target" / f"peers-{suite}"
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        if suite == "cpu" and shutil.which("micromamba"):
            packages = ["python=3.11", "pip", "pytorch=*=cpu_generic*", "libblas=*=*openblas"]
            create = ["micromamba", "create", "-qy", "-c", "conda-forge", "-p", str(folder)]
            subprocess.run(create + packages, stdout=sys.stderr, check=True)
        else:
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "torch", "numpy"], check=True)
        if suite == "cpu":
            subprocess.run([python, "-m", "pip", "install", "-q", "dynet38"], check=False)
        (folder / "ready").touch()
    return python


def contestants(case: Case, args: argparse.Namespace) -> dict[str, list[list[object]]]:
    """For each contestant, the commands whose fastest counts."""
    data = args.data / case.data
    ours = [args.gbrnn, "bench", "--json", "--backend", args.suite, "--data", data, *case.flags()]
    ours += ["--fixed-dim", case.fixed, "--learned-dim", case.learned]
    torch = [args.python, HERE / "torch_peer.py", data, "--device", args.device, *case.flags()]
    torch += ["--fixed", case.fixed, "--learned", case.learned, "--epochs", args.peer_epochs]
    cores = os.cpu_count() or 1
    counts = sorted({1, max(cores // 2, 1), cores}) if args.suite == "cpu" else [cores]
    commands = {"gbrnn": [[*ours, "--profile"]]}
    for style in ["manual", "tuned"]:
        commands[style] = [[*torch, "--style", style, "--threads", count] for count in counts]
    if args.suite == "cpu" and case == SUITES["cpu"][0]:
        commands["dynet"] = [[args.python, HERE / "dynet_peer.py", data]]
    return commands


def measure(case: Case, args: argparse.Namespace) -> dict[str, Any]:
    commands = contestants(case, args)
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in commands}
    for _ in range(args.rounds):
        for name, choices in commands.items():
            tried = [(run(command, args.timeout), command) for command in choices]
            best, command = max(tried, key=lambda pair: pair[0].get("sentences_per_second", 0))
            runs[name].append(best)
            commands[name] = [command]
    rates = {}
    for name, results in runs.items():
        if errors := [result["error"] for result in results if "error" in result]:
            print(f"{case.name}: {name} failed: {errors[0]}", file=sys.stderr)
        else:
            rates[name] = statistics.median(result["sentences_per_second"] for result in results)
    return {"case": case.name, "sentences_per_second": rates, "runs": runs}


def row(result: dict[str, Any]) -> str:
    rates = result["sentences_per_second"]
    if "gbrnn" not in rates:
        return f"| {result['case']} | failed | | | | |"
    gflops = statistics.median(one["gflops"] for one in result["runs"]["gbrnn"])
    cells = [result["case"], f"{rates['gbrnn']:,.0f}", f"{gflops:.0f}"]
    for peer in ["manual", "tuned", "dynet"]:
        rate = rates.get(peer)
        cells.append(f"{rate:,.0f} ({rates['gbrnn'] / rate:.1f}x)" if rate else "")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("gbrnn", type=Path, help="the built command")
    cli.add_argument("data", type=Path, help=f"a folder with {SST} and {TWEETS}")
    cli.add_argument("--suite", choices=SUITES, default="cpu")
    cli.add_argument("--python", help="a Python that has PyTorch; by default one is set up")
    cli.add_argument("--device", help="PyTorch's; by default cpu, cuda, or on a Mac mps")
    cli.add_argument("--only", default="", help="runs the cases that have this in their name")
    cli.add_argument("--batch-sizes", type=int, nargs="+", help="trains on SST at these instead")
    cli.add_argument("--rounds", type=int, default=3)
    cli.add_argument("--peer-epochs", type=int, default=1)
    cli.add_argument("--timeout", type=float, help="seconds allowed to each run")
    cli.add_argument("--json", type=Path, help="a file for the figures of every run")
    args = cli.parse_args()
    args.gbrnn, args.python = args.gbrnn.resolve(), args.python or set_up(args.suite)
    accelerator = "mps" if sys.platform == "darwin" else "cuda"
    args.device = args.device or ("cpu" if args.suite == "cpu" else accelerator)

    print("| Sentences a second | gbrnn | GFLOP/s | PyTorch `manual` | PyTorch `tuned` | DyNet |")
    print("|---|--:|--:|--:|--:|--:|")
    results = []
    sized = [Case(f"batch {size}", batch_size=size) for size in args.batch_sizes or []]
    for case in (case for case in sized or SUITES[args.suite] if args.only in case.name):
        results.append(measure(case, args))
        print(row(results[-1]), flush=True)
        if args.json:
            args.json.write_text("".join(json.dumps(result) + "\n" for result in results))
    sys.exit(any("gbrnn" not in result["sentences_per_second"] for result in results))


if __name__ == "__main__":
    main()
