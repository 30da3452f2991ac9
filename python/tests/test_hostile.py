"""Every public function, on arbitrary arguments, gives a true result or a typed error that names it.

`OPSMITH_HOSTILE_SEEDS=START:STOP` chooses the seeds, each of which makes one call of each function.
`python test_hostile.py FUNCTION...` tries only those functions.
"""

import faulthandler
import os
import subprocess
import sys
import traceback
import warnings
from collections import Counter

import dask
import numpy as np
import opsmith
import pytest
from address_space import cap_growth
from drawing import adjoint, leaves
from hostile import Draw
from opsmith import errors, linalg, raw_ops

# With NumPy's arrays, the others hand NumPy whatever they have no kernel for, and raise its errors.
FUNCTIONS = {
    name: function
    for module in (opsmith, linalg, raw_ops)
    for name in module.__all__
    if callable(function := getattr(module, name))
    and not isinstance(function, type)
    and not hasattr(function, "_namesake")
}
# The last three are for where NumPy raises them.
TYPED = (errors.OpError, TypeError, np.exceptions.AxisError, ZeroDivisionError)
# These hand some calls to NumPy, whose warnings they pass on.
MAY_WARN = ("arange", "linspace", "matmul")
EXACT = {"argmax": np.argmax, "argmin": np.argmin}
SEQUENCES = {"arange": np.arange, "linspace": np.linspace}
# Their results are unique, and so can be compared.
UNIQUE = ["cholesky", "det", "eigvalsh", "inv", "lstsq", "matmul", "pinv", "slogdet", "solve", "svdvals"]
REFERENCES = EXACT | SEQUENCES | {name: getattr(np.linalg, name) for name in UNIQUE}


def is_small_array(value):
    return type(value) is np.ndarray and max(value.shape, default=0) <= 1000


def cleaned(value):
    """A row-major, aligned, native copy of an array."""
    if not is_small_array(value) or value.dtype.kind not in "biufc":
        return value
    return np.array(value, value.dtype.newbyteorder("="), order="C")


def call_cleaned(function, positional, named):
    with warnings.catch_warnings(action="ignore"):
        return function(*map(cleaned, positional), **{name: cleaned(value) for name, value in named.items()})


def is_tame(array):
    """Whether any stable algorithm gets a few digits right, whichever triangle it reads."""
    x = np.asarray(array).astype(complex)
    if not ((abs(x) < 1e3) & ((x == 0) | (abs(x) > 1e-6))).all():
        return False
    if x.ndim < 2 or x.size == 0:
        return True
    halves = [x, x.mT] if x.shape[-1] == x.shape[-2] else []
    readings = [x, *(half.real * np.eye(x.shape[-1]) + mirrored(np.tril(half, -1)) for half in halves)]
    return all((np.linalg.cond(reading) < 100).all() for reading in readings)


def mirrored(triangles):
    return triangles + adjoint(triangles)


def assert_close(got, wanted, least_scale):
    if wanted.dtype.kind in "OV":
        return np.testing.assert_equal(got.tolist(), wanted.tolist())
    if wanted.dtype.kind not in "fc":
        return np.testing.assert_array_equal(got, wanted)
    roundings = 8 if wanted.dtype == np.float16 else 2000
    scale = float(abs(wanted[np.isfinite(wanted)]).max(initial=least_scale))
    np.testing.assert_allclose(got, wanted, rtol=0, atol=roundings * float(np.finfo(wanted.dtype).eps) * scale)


def differs_on_purpose(name, named, result):
    """See `docs/migrating.md`."""
    return (
        (name == "pinv" and np.size(named["a"]) == 0)
        or (name == "lstsq" and float(named.get("rcond") or 0) >= 1)
        or (name == "matmul" and np.asarray(result).dtype.name == "bfloat16")
    )


def agrees_with_numpy(name, positional, named, result):
    """Asserts so, or gives false if NumPy has no answer to compare with."""
    if named.get("return_status") or differs_on_purpose(name, named, result):
        return False
    shared = {key: value for key, value in named.items() if key not in ("precision", "return_status", "out")}
    if name == "arange":
        ends = [end for key in ("start", "stop") if (end := shared.pop(key, None)) is not None]
        positional = [0, *ends][-2:]
    try:
        reference = call_cleaned(REFERENCES[name], positional, shared)
    except Exception:
        return False
    arrays = [x for key, x in [*enumerate(positional), *named.items()] if key in (0, 1, "a", "b")]
    if name in UNIQUE and not all(map(is_tame, arrays)):
        return False
    for got, wanted in zip(*(map(np.asarray, leaves(each)) for each in (result, reference)), strict=True):
        assert got.shape == wanted.shape, "the shape is not NumPy's"
        # NumPy had native copies, and keeps the byte order of some inputs.
        is_same = np.can_cast(got.dtype, wanted.dtype, "equiv")
        assert is_same or named.get("out") is not None, "the dtype is not NumPy's"
        # NumPy's sequences overflow on the way to results that do not.
        if name not in SEQUENCES or wanted.dtype.kind not in "fc" or np.isfinite(wanted).all():
            assert_close(got, wanted, 1 if name in UNIQUE else np.finfo(np.float32).tiny)
    return True


def judge(name, seed):
    """Makes one call, and says how it ended. Any exception is a fault."""
    function, draw = FUNCTIONS[name], Draw(FUNCTIONS[name], seed)
    positional, named = draw.arguments()
    inputs = [*positional, *(value for key, value in named.items() if key != "out")]
    before = [(x, x.tobytes()) for x in inputs if is_small_array(x)]
    try:
        with warnings.catch_warnings(action="ignore" if name in MAY_WARN else "error"):
            result = function(*positional, **named)
        if is_lazy := any(map(dask.is_dask_collection, leaves(result))):
            (result,) = dask.compute(result, scheduler="synchronous")
    except TYPED as error:
        if not str(error).startswith(f"{name}: ") or isinstance(error, errors.InternalError):
            raise
        return "refused"
    finally:
        opsmith.set_num_threads(2)
        assert all(x.tobytes() == old for x, old in before), "an input has changed"
    if draw.is_huge or is_lazy or any(np.size(leaf) > 100_000 for leaf in leaves(result)):
        return "gave a result"
    if name in REFERENCES and agrees_with_numpy(name, positional, named, result):
        return "agreed with NumPy"
    if name in raw_ops.__all__:
        try:
            clean = call_cleaned(function, positional, named)
        except errors.ResourceExhaustedError:
            return "gave a result"
        for got, wanted in zip(leaves(result), leaves(clean), strict=True):
            exact = complex if got.dtype.kind not in "biu" else got.dtype
            np.testing.assert_array_equal(got.astype(exact), wanted.astype(exact), "the layout matters")
        return "agreed with a clean copy"
    return "gave a result"


def main(names):
    seeds = range(*map(int, os.environ.get("OPSMITH_HOSTILE_SEEDS", "0:300").split(":")))
    outcomes, faults = Counter(), {}
    warnings.simplefilter("ignore")
    # BLAS ends the process if it cannot get its buffers.
    np.linalg.svd(np.ones((200, 200)) @ np.ones((200, 200)))
    opsmith.set_num_threads(2)
    cap_growth(512 << 20)
    for seed in seeds:
        faulthandler.dump_traceback_later(60, exit=True)
        for name in names:
            try:
                outcomes[judge(name, seed)] += 1
            except KeyboardInterrupt:
                raise
            # A panic is not an `Exception`.
            except BaseException as fault:
                outcomes["were faults"] += 1
                place = traceback.extract_tb(fault.__traceback__)[-1]
                report = f"{name}, seed {seed}, at {place.name}:{place.lineno}: {fault!r:.400}"
                faults.setdefault((type(fault), place.filename, place.lineno, str(fault)[:16]), report)
    print(f"{outcomes.total()} calls:", ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    sys.exit("\n".join(faults.values()) or None)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux, to cap memory")
def test_hostile_calls():
    """In a process of its own, since it caps memory, and ends at once if a call hangs."""
    environment = os.environ | {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONFAULTHANDLER": "1"}
    done = subprocess.run([sys.executable, __file__], env=environment, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert all(outcome in done.stdout for outcome in ("refused", "agreed with NumPy", "agreed with a clean copy"))


if __name__ == "__main__":
    main(sys.argv[1:] or FUNCTIONS)
