"""Time this library and its Python peers back to back, and print their ratios.

Each round runs everything once, and a figure is the median over the rounds. A peer
scores the better of its runs on one core and on all. Use an idle machine.
"""

import argparse
import importlib.util
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import peers

ROOT = peers.HERE.parent
UNITS = {"gibbs": "sweeps/s", "pcd1": "updates/s", "pcd10": "updates/s", "ais": "sweeps/s"}


# The build tags of each way to build the Go benchmarks.
BUILDS = {"default": "", "portable": "purego"}

# What keeps Go, OpenBLAS, PyTorch, XLA, oneDNN and NumPy off AVX-512.
AVX2_ONLY = {
    "GODEBUG": "cpu.avx512f=off",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENBLAS_L2_SIZE": "512",  # without it, the Haswell kernel crashes on a Zen 5
    "ATEN_CPU_CAPABILITY": "avx2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}

# Rates by workload, and then by the name of a build or of a peer and its cores.
Rates = dict[str, dict[str, list[float]]]


def output_of(command: Sequence[str | Path], folder: Path, **env: str) -> str:
    done = subprocess.run(
        command, cwd=folder, env=os.environ | env, stdout=subprocess.PIPE, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{' '.join(map(str, command))} failed")
    return done.stdout


def time_ours(binary: Path, args: argparse.Namespace) -> Iterator[tuple[str, float]]:
    pattern = f"^BenchmarkWorkload$/^({'|'.join(args.workloads)})$"
    flags = ["-test.run=^$", f"-test.bench={pattern}", f"-test.benchtime={args.seconds}s"]
    text = output_of([binary, *flags], ROOT / "rbm")
    for workload, rate in re.findall(r"Workload/(\w+).*\s([\d.]+) (?:sweeps|updates)/s", text):
        yield workload, float(rate)


def usable_cores() -> list[int]:
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    else:
        return list(range(os.cpu_count() or 1))


def use_cores(cores: list[int]) -> None:
    """Confine this process and its future children, where the system can."""
    if sys.platform == "linux":
        os.sched_setaffinity(0, cores)


def time_peers(cores: int, args: argparse.Namespace) -> Iterator[tuple[str, str, float]]:
    choices = ["--peers", *args.peers, "--workloads", *args.workloads, f"--seconds={args.seconds}"]
    threads = {f"{name}_NUM_THREADS": str(cores) for name in ("OMP", "MKL", "OPENBLAS")}
    usable = usable_cores()
    use_cores(usable[:cores])
    text = output_of([sys.executable, "peers.py", *choices], peers.HERE, **threads)
    use_cores(usable)
    for row in map(json.loads, text.splitlines()):
        yield row["workload"], f"{row['peer']}, {cores} core{'s' * (cores > 1)}", row["rate"]


def measure(args: argparse.Namespace, folder: Path) -> Rates:
    binaries = {name: folder / f"{name}.exe" for name in args.builds}
    for name, binary in binaries.items():
        output_of(["go", "test", "-c", f"-tags={BUILDS[name]}", "-o", binary, "./rbm"], ROOT)
    rates: Rates = {workload: defaultdict(list) for workload in args.workloads}
    for number in range(1, args.rounds + 1):
        print(f"round {number} of {args.rounds}", file=sys.stderr)
        for name, binary in binaries.items():
            for workload, rate in time_ours(binary, args):
                rates[workload][name].append(rate)
        for cores in sorted({1, len(usable_cores())}):
            for workload, name, rate in time_peers(cores, args):
                rates[workload][name].append(rate)
    return rates


def report(rates: Rates) -> str:
    """Return a Markdown table with a column for each workload."""
    columns = [
        {name: statistics.median(runs) for name, runs in column.items()}
        for column in rates.values()
    ]
    fastest = [max((r for name, r in c.items() if name not in BUILDS), default=0) for c in columns]

    def cell(name: str, column: dict[str, float], best_peer: float) -> str:
        if name not in column:
            return ""
        rate = f"{column[name]:,.0f}"
        if name in BUILDS and best_peer > 0:
            return f"{rate} (**{column[name] / best_peer:.1f}×**)"
        return f"**{rate}**" if column[name] == best_peer else rate

    rows = [["", *(f"{w}, {UNITS[w]}" for w in rates)], ["---", *("---:" for _ in rates)]]
    names = {name for column in columns for name in column}
    for name in sorted(names, key=lambda name: (name not in BUILDS, name)):
        cells = (cell(name, *pair) for pair in zip(columns, fastest, strict=True))
        rows.append([f"Boltzmann, {name}" if name in BUILDS else name, *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    peers.add_choices(parser)
    parser.add_argument("--builds", nargs="+", choices=list(BUILDS), default=list(BUILDS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--avx2", action="store_true", help="keep both sides off AVX-512")
    args = parser.parse_args()
    if args.rounds < 1 or args.seconds <= 0:
        parser.error("--rounds and --seconds must be positive")
    if missing := [peer for peer in args.peers if importlib.util.find_spec(peer) is None]:
        parser.error(f"cannot import {', '.join(missing)}: install it, or choose with --peers")
    if shutil.which("go") is None:
        parser.error("the go command is not on the PATH")
    # These would hold OpenBLAS to an older, slower kernel.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    if args.avx2:
        os.environ.update(AVX2_ONLY)
    with tempfile.TemporaryDirectory() as folder:
        print(report(measure(args, Path(folder))))


if __name__ == "__main__":
    main()
