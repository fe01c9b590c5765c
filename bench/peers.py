"""Time scikit-learn, NumPy, PyTorch and JAX on the RBM workloads of docs/performance.md.

Prints one JSON object a line: peer, workload and rate. compare.py runs this script
on one core and on all, beside the Go benchmarks.
"""

import argparse
import gzip
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from safetensors.numpy import load_file

Array: TypeAlias = Any  # of whichever library is being timed
Key: TypeAlias = Any  # its random state

BATCH = 128  # images in a batch, and chains
RATE = 1e-4
SWEEPS = 50  # in one timed call of gibbs or ais
UPDATES = 10  # in one timed call of pcd1 or pcd10
WORKLOADS = ("gibbs", "pcd1", "pcd10", "ais")
HERE = Path(__file__).resolve().parent


class State(NamedTuple):
    """The model and its chains."""

    key: Key
    weights: Array
    visible_bias: Array
    hidden_bias: Array
    visible: Array
    log_weights: Array


Body: TypeAlias = Callable[[int, State], State]
Job: TypeAlias = Callable[[State], State]


def plain_loop(n: int, body: Body, state: State) -> State:
    for i in range(n):
        state = body(i, state)
    return state


def load_batches() -> Array:
    with gzip.open(HERE.parent / "mnist/sample/t10k-images-idx3-ubyte.gz") as file:
        pixels = np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 784)
    return (pixels[: UPDATES * BATCH] > 127).astype(np.float32).reshape(UPDATES, BATCH, 784)


def start(key: Key, array: Callable[[Array], Array]) -> State:
    model = load_file(HERE / "mnist-784x500.safetensors")
    parameters = (model[name] for name in ("weight_matrix", "vbias", "hbias"))
    chains = (load_batches()[0], np.zeros(BATCH, np.float32))
    return State(key, *(array(x.copy()) for x in (*parameters, *chains)))


@dataclass
class Library:
    """What the workloads need of an array library."""

    array: Callable[[Array], Array]
    draw: Callable[[Key, Array], tuple[Key, Array]]
    sigmoid: Callable[[Array], Array]
    softplus: Callable[[Array], Array]
    loop: Callable[[int, Body, State], State] = plain_loop

    def job(self, workload: str) -> Job:
        steps, body = {
            "gibbs": (SWEEPS, self.sweep),
            "pcd1": (UPDATES, self.update(1)),
            "pcd10": (UPDATES, self.update(10)),
            "ais": (SWEEPS, self.anneal()),
        }[workload]
        return lambda state: self.loop(steps, body, state)

    def sweep(self, _: int, s: State) -> State:
        key, hidden = self.draw(s.key, s.visible @ s.weights + s.hidden_bias)
        key, visible = self.draw(key, hidden @ s.weights.T + s.visible_bias)
        return s._replace(key=key, visible=visible)

    def update(self, sweeps: int) -> Body:
        batches = self.array(load_batches())

        def body(i: int, s: State) -> State:
            s = self.loop(sweeps, self.sweep, s)
            batch, weights = batches[i], s.weights
            positive = self.sigmoid(batch @ weights + s.hidden_bias) * (RATE / BATCH)
            negative = self.sigmoid(s.visible @ weights + s.hidden_bias) * (RATE / BATCH)
            weights += batch.T @ positive
            weights -= s.visible.T @ negative
            return s._replace(
                weights=weights,
                visible_bias=s.visible_bias + RATE * (batch - s.visible).mean(0),
                hidden_bias=s.hidden_bias + (positive - negative).sum(0),
            )

        return body

    def anneal(self) -> Body:
        betas = self.array(np.linspace(0.9, 1, SWEEPS + 1, dtype=np.float32))

        def body(i: int, s: State) -> State:
            before, beta = betas[i], betas[i + 1]
            field = s.visible @ s.weights + s.hidden_bias
            gain = (self.softplus(beta * field) - self.softplus(before * field)).sum(1)
            key, hidden = self.draw(s.key, beta * field)
            key, visible = self.draw(key, beta * (hidden @ s.weights.T) + s.visible_bias)
            return s._replace(key=key, visible=visible, log_weights=s.log_weights + gain)

        return body


def sklearn_peer(workload: str) -> tuple[Job | None, State]:
    """BernoulliRBM has no job for pcd10 or ais."""
    from sklearn.neural_network import BernoulliRBM

    batches, state = load_batches(), start(None, np.asarray)
    rbm = BernoulliRBM(len(state.hidden_bias), learning_rate=RATE, batch_size=BATCH, random_state=0)
    rbm.partial_fit(batches[0])
    rbm.components_ = np.asfortranarray(state.weights.T)
    rbm.intercept_visible_, rbm.intercept_hidden_ = state.visible_bias, state.hidden_bias

    def gibbs(s: State) -> State:
        visible = s.visible
        for _ in range(SWEEPS):
            visible = rbm.gibbs(visible.astype(np.float32))
        return s._replace(visible=visible)

    def pcd1(s: State) -> State:
        for batch in batches:
            rbm.partial_fit(batch)
        return s

    return {"gibbs": gibbs, "pcd1": pcd1}.get(workload), state


def numpy_peer(workload: str) -> tuple[Job, State]:
    def draw(rng: Key, x: Array) -> tuple[Key, Array]:
        return rng, (rng.random(x.shape, np.float32) * (1 + np.exp(-x)) < 1).astype(np.float32)

    def softplus(x: Array) -> Array:
        return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))

    library = Library(np.asarray, draw, lambda x: 1 / (1 + np.exp(-x)), softplus)
    return library.job(workload), start(np.random.Generator(np.random.SFC64(0)), np.asarray)


def torch_peer(workload: str) -> tuple[Job, State]:
    import torch

    def draw(key: Key, x: Array) -> tuple[Key, Array]:
        return key, torch.rand_like(x).lt_(x.sigmoid_())

    torch.set_grad_enabled(False)
    library = Library(torch.tensor, draw, torch.sigmoid, torch.nn.functional.softplus)
    return library.job(workload), start(None, torch.tensor)


def jax_peer(workload: str) -> tuple[Job, State]:
    import jax

    def draw(key: Key, x: Array) -> tuple[Key, Array]:
        key, fresh = jax.random.split(key)
        return key, (jax.random.uniform(fresh, x.shape) < jax.nn.sigmoid(x)).astype(x.dtype)

    def loop(n: int, body: Body, state: State) -> State:
        last: State = jax.lax.fori_loop(0, n, body, state)
        return last

    library = Library(jax.numpy.asarray, draw, jax.nn.sigmoid, jax.nn.softplus, loop)
    job = jax.jit(library.job(workload))
    return lambda s: jax.block_until_ready(job(s)), start(jax.random.key(0), jax.numpy.asarray)


PEERS: dict[str, Callable[[str], tuple[Job | None, State]]] = {
    "sklearn": sklearn_peer,
    "numpy": numpy_peer,
    "torch": torch_peer,
    "jax": jax_peer,
}


def median_seconds(job: Job, state: State, seconds: float) -> float:
    """Time calls of job for about so many seconds, after one to warm up and compile."""
    state = job(state)
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        began = time.perf_counter()
        state = job(state)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def add_choices(parser: argparse.ArgumentParser) -> None:
    """Add the options that compare.py shares."""
    parser.add_argument("--peers", nargs="+", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each measurement")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_choices(parser)
    args = parser.parse_args()
    for workload in args.workloads:
        work = UPDATES if workload.startswith("pcd") else SWEEPS * BATCH
        for peer in args.peers:
            job, state = PEERS[peer](workload)
            if job is not None:
                rate = work / median_seconds(job, state, args.seconds)
                print(json.dumps({"peer": peer, "workload": workload, "rate": rate}), flush=True)


if __name__ == "__main__":
    main()
