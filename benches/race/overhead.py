#!/usr/bin/env python3
"""Times the binding: a tiny call beside NumPy's, and a large one beside the same call from Rust."""

import argparse
import math
import statistics
import timeit
from functools import partial
from subprocess import PIPE, Popen

import numpy as np
import opsmith

TINY = [
    "np.argmax(x, axis=1)",
    "x.argmax(axis=1)",
    "opsmith.argmax(x, axis=1)",
    "opsmith.raw_ops.ArgMax(input=x, dimension=1)",
]
LARGE = {"ArgMax": (256, 50_000), "MatrixInverse": (1_000_000, 3, 3), "Cholesky": (100_000, 8, 8)}
CALLS, ROUNDS = 3, 100


def tiny() -> None:
    scope = {"np": np, "opsmith": opsmith, "x": np.random.default_rng(0).random((4, 16), np.float32)}
    print("| call on a 4x16 array | µs |\n|---|---|")
    timers = {call: timeit.Timer(call, globals=scope) for call in TINY}
    # The calls take turns, so that all meet the same noise.
    rounds = [[timer.timeit(1000) * 1e3 for timer in timers.values()] for _ in range(300)]
    for call, times in zip(timers, zip(*rounds, strict=True), strict=True):
        print(f"| `{call}` | {statistics.median(times):.2f} |")


def large(program: str) -> None:
    print("\n| float32 call | Rust (ms) | Python (ms) | median ratio |\n|---|---|---|---|")
    for name, shape in LARGE.items():
        x = (np.arange(math.prod(shape)) % 7).astype(np.float32).reshape(shape)
        np.einsum("...ii->...i", x[..., : shape[-2]])[...] = 8 * shape[-1]
        call, pairs = partial(getattr(opsmith.raw_ops, name), x, *[-1] * (name == "ArgMax")), []
        with Popen([program, name, *map(str, shape)], stdin=PIPE, stdout=PIPE, text=True) as rust:
            for _ in range(ROUNDS):
                print(file=rust.stdin, flush=True)
                pairs.append((float(rust.stdout.readline()), min(timeit.repeat(call, number=1, repeat=CALLS))))
        native, bound = (statistics.median(times) * 1e3 for times in zip(*pairs, strict=True))
        ratio = statistics.median(python / rust for rust, python in pairs)
        print(f"| {name} {'x'.join(map(str, shape))} | {native:.2f} | {bound:.2f} | {ratio:.3f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rust_call", help="the built example of that name")
    program = parser.parse_args().rust_call
    tiny()
    large(program)
