"""The Python module, against NumPy and through each kind of array."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import dask.array
import jax
import kalman
import numpy as np
import opsmith.torch
import pytest
import torch
from jax.test_util import check_grads

MODEL = [np.eye(6) + 0.1 * np.eye(6, k=3), 0.01 * np.eye(6), np.eye(3, 6), 0.25 * np.eye(3)]


@pytest.fixture
def tracks() -> list[Any]:
    random = np.random.default_rng(0)
    x, root, z = (random.normal(size=(1003, *shape)) for shape in [(6,), (6, 6), (3,)])
    return [x, root @ root.mT + np.eye(6), z]


def test_it_agrees_with_the_information_form(tracks: list[Any]) -> None:
    (x, p, z), (f, q, h, r) = tracks, MODEL
    prior, weight = np.linalg.inv(f @ p @ f.T + q), h.T @ np.linalg.inv(r)
    covariance = np.linalg.inv(prior + weight @ h)
    state = covariance @ (prior @ f @ x[..., None] + weight @ z[..., None])
    result = kalman.step(*tracks, *MODEL)
    np.testing.assert_allclose(result.state, state[..., 0], atol=1e-12)
    np.testing.assert_allclose(result.covariance, covariance, atol=1e-12)


def test_tensors_give_tensors(tracks: list[Any]) -> None:
    state, _ = kalman.step(*map(torch.from_numpy, tracks + MODEL))
    assert torch.equal(state, torch.from_numpy(kalman.step(*tracks, *MODEL).state))


def test_dask_arrays_stay_lazy(tracks: list[Any]) -> None:
    _, covariance = kalman.step(*(dask.array.from_array(array, chunks={0: 100}) for array in tracks), *MODEL)
    assert covariance.numblocks == (11, 1, 1)
    np.testing.assert_array_equal(covariance.compute(), kalman.step(*tracks, *MODEL).covariance)


def test_a_bad_track_is_named(tracks: list[Any]) -> None:
    tracks[1][7] *= -1
    with pytest.raises(np.linalg.LinAlgError, match="7"):
        kalman.step(*tracks, *MODEL)
    _, status = kalman.step(*tracks, *MODEL, return_status=True)
    assert np.flatnonzero(status).tolist() == [7] and status[7] == opsmith.Status.NOT_POSITIVE_DEFINITE


def test_the_stubs_are_current_and_installed() -> None:
    printed = subprocess.check_output([sys.executable, "-m", "opsmith.stubs", "kalman"], text=True)
    assert Path(kalman.__file__).with_suffix(".pyi").read_text() == printed


def test_its_gradients_are_those_of_pytorch(tracks: list[Any]) -> None:
    x, p, z, f, q, h, r = tensors = [torch.from_numpy(array).requires_grad_() for array in tracks + MODEL]
    x, p = x @ f.T, f @ p @ f.T + q
    hp = h @ p
    s = hp @ h.T + r
    k = torch.linalg.solve(s.tril() + s.tril(-1).mT, hp).mT
    outputs = x + (k @ (z - x @ h.T)[..., None])[..., 0], p - k @ hp
    cotangents = [output.detach().cos() for output in outputs]
    gradients = kalman.step.pull_back(*tracks, *MODEL, *(each.numpy() for each in cotangents))
    for got, wanted in zip(gradients, torch.autograd.grad(outputs, tensors, cotangents), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-9, atol=1e-9)


def test_it_is_an_op_of_pytorch(tracks: list[Any]) -> None:
    tensors = [torch.from_numpy(array).requires_grad_() for array in [*(x[:2] for x in tracks), *MODEL]]
    torch.library.opcheck(torch.ops.opsmith.kalman_kalman_step.default, tuple(tensors))
    assert torch.autograd.gradcheck(kalman.step, tensors, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(kalman.step, tensors, fast_mode=True)
    each = torch.vmap(lambda *arrays: kalman.step(*arrays).state, (0, 0, 0, *[None] * 4))
    compiled = torch.compile(each, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(*tensors), kalman.step(*tensors).state)


def test_it_is_an_op_of_jax(tracks: list[Any]) -> None:
    with jax.enable_x64(True):
        check_grads(jax.jit(kalman.step), [*(x[:2] for x in tracks), *MODEL], order=1)


def test_it_trains_as_a_layer_to_the_same_loss_all_four_ways() -> None:
    script = Path(__file__).parents[2] / "training/kalman_layer.py"
    printed = subprocess.check_output([sys.executable, script, "10"], text=True, timeout=600)
    first, last = zip(*(map(float, pair) for pair in re.findall(r"loss (\S+) to (\S+),", printed)), strict=True)
    assert last == pytest.approx([last[0]] * 4, rel=1e-3) and last[0] < 0.8 * first[0]
