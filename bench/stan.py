"""Times examples/posterior beside CmdStan, and prints their least bulk ESS a second."""

import argparse
import csv
import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def processor_seconds(command: Sequence[object]) -> float:
    """Runs a command on one thread, and returns its user and system time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = [str(word) for word in command]
    subprocess.run(words, check=True, capture_output=True, env=os.environ | {"GOMAXPROCS": "1"})
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compile_stan(cmdstan: Path, posterior: Path, build: Path) -> Path:
    """Returns the executable of a posterior's model, which is kept for later runs."""
    program = build / posterior.name / "model"
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(posterior / "model.stan", program.parent)
        make = ["make", "-C", str(cmdstan), "STANCFLAGS=--O1", str(program)]
        subprocess.run(make, check=True, stdout=subprocess.DEVNULL)
    return program


def run_stan(
    cmdstan: Path, program: Path, posterior: Path, chains: int, seed: int
) -> tuple[float, float]:
    """Returns the least bulk ESS and the seconds of a run with Stan's defaults."""
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        seconds = processor_seconds(
            [program, "sample", f"num_chains={chains}", "random", f"seed={seed}"]
            + ["data", f"file={posterior / 'data.json'}"]
            + ["output", f"file={out / 'chain.csv'}", "refresh=0"]
        )
        summary = out / "summary.txt"
        summarize = [cmdstan / "bin" / "stansummary", "--sig_figs=6", f"--csv_filename={summary}"]
        processor_seconds([*summarize, *out.glob("chain*.csv")])
        lines = [line for line in summary.read_text().splitlines() if not line.startswith("#")]
    rows = [row for row in csv.DictReader(lines) if not row["name"].endswith("__")]
    return min(float(row["ESS_bulk"]) for row in rows), seconds


def run_ours(program: Path, posterior: Path, seed: int) -> tuple[float, float]:
    """Returns the same for the example, whose time includes its checks and its summary."""
    with tempfile.TemporaryDirectory() as out:
        seconds = processor_seconds(
            [program, "-data", posterior.parent, "-only", posterior.name]
            + ["-seed", str(seed), "-plot=false", "-out", out]
        )
        summary = json.loads((Path(out) / "summary.json").read_text())
    return summary["posteriors"][posterior.name]["least_ess"], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of posteriors, as for the example")
    parser.add_argument("--only", nargs="+", help="names of the posteriors to run")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each; medians are shown")
    parser.add_argument("--stan-chains", type=int, default=4, help="fewer shorten a slow run")
    parser.add_argument("--build", type=Path, default=ROOT / "out" / "stan", help="for programs")
    args = parser.parse_args()
    if "CMDSTAN" not in os.environ:
        parser.error("the variable CMDSTAN must name CmdStan's folder")
    cmdstan, build = Path(os.environ["CMDSTAN"]), args.build.resolve()
    example = build / "posterior"
    subprocess.run(["go", "build", "-o", example, "./examples/posterior"], check=True, cwd=ROOT)

    print("| posterior | our ESS | seconds | Stan's ESS | seconds | ratio of ESS a second |")
    print("|---|---:|---:|---:|---:|---:|")
    ratios = []
    for source in sorted(args.data.resolve().glob("*/model.stan")):
        posterior = source.parent
        if args.only and posterior.name not in args.only:
            continue
        program = compile_stan(cmdstan, posterior, build)
        runs = [
            run_ours(example, posterior, seed)
            + run_stan(cmdstan, program, posterior, args.stan_chains, seed)
            for seed in range(1, args.seeds + 1)
        ]
        ratios.append(statistics.median((a / b) / (c / d) for a, b, c, d in runs))
        medians = [statistics.median(column) for column in zip(*runs, strict=True)]
        cells = "{:.0f} | {:.2f} | {:.0f} | {:.2f}".format(*medians)
        print(f"| {posterior.name} | {cells} | {ratios[-1]:.1f} |", flush=True)
    print(f"| geometric mean | | | | | {statistics.geometric_mean(ratios):.1f} |")


if __name__ == "__main__":
    main()
