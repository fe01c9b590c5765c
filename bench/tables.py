"""Hides a fifth of a table's cells, and fills them with examples/table and with scikit-learn."""

import argparse
import csv
import gzip
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

ROOT = Path(__file__).resolve().parent.parent
MISSING = ("", "?")

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Rows = list[list[str]]


def read(path: Path) -> Rows:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        return list(csv.reader(file))


def find_words(cells: list[str]) -> list[str] | None:
    """Returns a column's categories, or None if it holds numbers."""
    known = sorted(set(cells) - set(MISSING))
    try:
        return None if len({float(cell) for cell in known}) > 2 else known
    except ValueError:
        return known


def encode(rows: Rows, words: list[list[str] | None]) -> Floats:
    def value(cell: str, categories: list[str] | None) -> float:
        if cell in MISSING:
            return np.nan
        return float(cell) if categories is None else categories.index(cell)

    return np.array([[value(*pair) for pair in zip(row, words, strict=True)] for row in rows])


def fill_with_trees(shown: Floats, is_word: Flags, seed: int) -> Floats:
    """Fits one model for each column, on the rows in which it is known."""
    filled = shown.copy()
    for column, word in enumerate(is_word):
        others, target = np.delete(shown, column, axis=1), shown[:, column]
        known = ~np.isnan(target)
        kind = HistGradientBoostingClassifier if word else HistGradientBoostingRegressor
        # Early stopping is scikit-learn's default above 10,000 rows, and helps on fewer too.
        # It cannot split off a class that has a single row.
        counts = np.bincount(target[known].astype(int)) if word else None
        if counts is not None:
            known[known] = counts[target[known].astype(int)] > 1
        held_out = max(int(known.sum()) // 10, 0 if counts is None else len(counts))
        model = kind(
            categorical_features=np.delete(is_word, column),
            l2_regularization=1.0,  # without it, rare classes make the fit diverge
            early_stopping=True,
            validation_fraction=held_out,
            random_state=seed,
        )
        gaps = np.isnan(target)
        if gaps.any():
            filled[gaps, column] = model.fit(others[known], target[known]).predict(others[gaps])
    return filled


def fill_with_example(header: list[str], shown: Rows, seed: int) -> tuple[Rows, float, float]:
    """Returns the filled rows, and the example's elapsed and processor seconds."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with open(folder / "shown.csv", "w", newline="") as file:
            csv.writer(file).writerows([header, *shown])
        build = ["go", "build", "-o", str(folder / "table"), "./examples/table"]
        subprocess.run(build, check=True, cwd=ROOT)
        began, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
        run = [str(folder / "table"), "-data", "shown.csv", "-out", "out", "-seed", str(seed)]
        subprocess.run(run, check=True, cwd=folder, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return read(folder / "out" / "filled.csv")[1:], time.monotonic() - began, used


def score(filled: Floats, truth: Floats, hidden: Flags, is_word: Flags) -> str:
    accuracy = (filled == truth)[hidden & is_word].mean()
    errors = ((filled - truth) / np.nanstd(truth, axis=0))[hidden & ~is_word]
    return f"{accuracy:.4f} | {np.sqrt(np.mean(errors**2)):.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a CSV file with a header, gzipped or not")
    parser.add_argument("--rows", type=int, help="use only so many of its first rows")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    header, *rows = read(args.table)
    rows = rows[: args.rows]
    words = [find_words(list(cells)) for cells in zip(*rows, strict=True)]
    truth, is_word = encode(rows, words), np.array([w is not None for w in words])
    hidden = (np.random.default_rng(args.seed).random(truth.shape) < 0.2) & ~np.isnan(truth)
    shown = np.where(hidden, "", np.array(rows)).tolist()

    ours, elapsed, used = fill_with_example(header, shown, args.seed)
    trees = fill_with_trees(encode(shown, words), is_word, args.seed)
    print("| | accuracy on words | RMSE on numbers, in standard deviations |\n|---|---:|---:|")
    print(f"| examples/table | {score(encode(ours, words), truth, hidden, is_word)} |")
    print(f"| HistGradientBoosting | {score(trees, truth, hidden, is_word)} |")
    print(f"\nThe example took {elapsed:.0f} s, and {used:.0f} s of processor time.")


if __name__ == "__main__":
    main()
