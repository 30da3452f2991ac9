#!/usr/bin/env python3
"""Race opsmith against specialists in small matrices, on the same inputs, in one run. For Linux.

    pip install numba drjit && apt install g++ pkg-config libeigen3-dev libllvm19

Each contender has its own process, and they take turns on each case. A time is that of the quickest call, with
the allocation of its outputs, on well-conditioned matrices. Errors are measured on those and on ill-conditioned
ones, and a rival with a gross one is shown but not counted. The first run compiles for some minutes; `--turns 0`
does only that, and the checks.
"""

import argparse
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import rivals
from cases import CASES, DISTINCT, Case

GROSS = 100
TURN = 0.02
LOADED: dict[str, Callable[[], Any]] = {}


@dataclass
class Result:
    """The errors are the worst, in units of epsilon."""

    easy: float
    hard: float
    seconds: float = np.inf

    @property
    def sound(self) -> bool:
        return max(self.easy, self.hard) <= GROSS

    def __str__(self) -> str:
        return f"{self.seconds * 1e3:.3g}{'' if self.sound else '*'} ({self.easy:.2g}, {self.hard:.2g})"


def load(rival: str, case: Case, batch: int, seed: int) -> dict[str, Result]:
    """In the rival's process: make its calls, and check the batch's start and a sample of the rest."""
    LOADED.clear()
    entry = rivals.RIVALS[rival](case)
    rows = np.r_[:DISTINCT, np.linspace(0, batch - 1, 128, dtype=int)]
    errors: dict[str, list[float]] = {rival + suffix: [] for suffix in entry.functions}
    for hard in (True, False) if errors else ():
        inputs = case.inputs(batch, seed, hard)
        arrays = [entry.upload(x) for x in inputs]
        for name, function in zip(errors, entry.functions.values(), strict=True):
            LOADED[name] = partial(function, *arrays)
            outputs = zip(LOADED[name](), case.output_shapes, strict=True)
            sample = [np.asarray(x).reshape(batch, *shape)[rows] for x, shape in outputs]
            with np.errstate(all="ignore"):
                errors[name].append(
                    0 if rival == "floor" else case.errors([x[rows] for x in inputs], sample).max()
                )
    return {name: Result(easy, hard) for name, (hard, easy) in errors.items()}


def turn() -> dict[str, float]:
    """In the rival's process: time its calls."""
    return {name: rivals.quickest(call, TURN) for name, call in LOADED.items()}


def race(
    workers: dict[str, ProcessPoolExecutor], case: Case, batch: int, seed: int, turns: int
) -> dict[str, Result]:
    results: dict[str, Result] = {}
    for rival, loading in [(rival, it.submit(load, rival, case, batch, seed)) for rival, it in workers.items()]:
        try:
            results |= loading.result()
        except ModuleNotFoundError as missing:
            print(f"{rival}: skipped, {missing}", file=sys.stderr)
            workers.pop(rival).shutdown()
    for _ in range(turns):
        for worker in workers.values():
            time.sleep(0.005)  # The last contender's threads stop spinning.
            for name, seconds in worker.submit(turn).result().items():
                results[name].seconds = min(results[name].seconds, seconds)
    return results


def summary(ratios: list[float]) -> str:
    return f"geometric mean {statistics.geometric_mean(ratios):.2f} worst {min(ratios):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--batch", type=int, default=200_000, help="at order 3; other orders get as many entries")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=4)
    parser.add_argument("--only", default="", help="regular expression on 'op/dtype/order'")
    parser.add_argument("--rivals", nargs="+", choices=list(rivals.RIVALS)[2:], default=list(rivals.RIVALS)[2:])
    args = parser.parse_args()

    rivals.level(args.threads)
    spawn = multiprocessing.get_context("spawn")
    workers = {name: ProcessPoolExecutor(1, spawn) for name in ["opsmith", "floor", *args.rivals]}
    print("Case, batch, the fastest counted rival's time over opsmith's, and then for each contender:")
    print("milliseconds, * if it is not counted (error in epsilons when well-conditioned, when ill-conditioned).")
    cases = [case for case in CASES if re.search(args.only, case.name)]
    ratios, lenient = [], []
    for case in cases:
        batch = max(args.batch * 9 // case.n**2, DISTINCT)
        results = race(workers, case, batch, args.seed, args.turns)
        ours, floor = results.pop("opsmith", None), results.pop("floor", None)
        if not ours or not ours.sound:
            sys.exit(f"{case.name}: opsmith is missing or wrong: {ours}")
        ranked = dict(sorted(results.items(), key=lambda item: item[1].seconds))
        ratio = "-"
        if args.turns and (counted := [it for it in ranked.values() if it.sound]):
            ratios.append(counted[0].seconds / ours.seconds)
            lenient.append(min(it.seconds for it in ranked.values() if it.easy <= GROSS) / ours.seconds)
            ratio = f"{ratios[-1]:.2f}"
        cells = [f"floor {floor.seconds * 1e3:.3g}"] if floor else []
        cells += [f"{name} {result}" for name, result in {"opsmith": ours, **ranked}.items()]
        print(f"{case.name:15} {batch:7} {ratio:>5}", *cells, sep=" | ", flush=True)
    for worker in workers.values():
        worker.shutdown()
    if ratios:
        present = ", ".join(rival for rival in args.rivals if rival in workers)
        print(f"{len(ratios)} of {len(cases)} cases raced against {present}")
        print(f"With rivals that are right only when well-conditioned: {summary(lenient)}")
        print(f"specialists: {summary(ratios)}")
    elif args.turns:
        sys.exit("specialists: nothing was raced")


if __name__ == "__main__":
    main()
