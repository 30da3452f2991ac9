"""Lines, tables, totals and integers through each kind of array. `.ci/kalman` builds their module."""

import dask.array as da
import forms
import jax
import numpy as np
import opsmith
import pytest
import torch

jax.config.update("jax_enable_x64", True)
RANDOM = np.random.default_rng(0)
ROWS, WEIGHT, BIAS = RANDOM.normal(size=(6, 70, 5)), RANDOM.normal(size=70), RANDOM.normal(size=70)
PARTICLES = [RANDOM.uniform(0, 3, size=(9, 11, 2)), RANDOM.normal(size=(11, 2)), RANDOM.uniform(size=(9, 11))]


def mesh():
    rest = RANDOM.normal(size=(12, 3))
    corners = np.array([RANDOM.choice(12, 4, replace=False) for _ in range(40)])
    inverse = np.linalg.inv((rest[corners[:, 1:]] - rest[corners[:, :1]]).mT)
    return [1.1 * rest + 1e-5 * RANDOM.normal(size=rest.shape), corners, inverse, RANDOM.uniform(size=40)]


def plain_energy(positions, corners, rest, volume):
    f = (positions[corners[:, 1:]] - positions[corners[:, :1]]).mT @ rest
    strain = torch.linalg.det(f).log()
    return (volume * (0.5 * (f.square().sum((1, 2)) - 3) - strain + 2 * strain.square())).sum()


def plain_layer_norm(x, weight, bias):
    return torch.layer_norm(x.movedim(1, -1), weight.shape, weight, bias).movedim(-1, 1)


def tensors(arrays):
    return [torch.tensor(array, requires_grad=array.dtype.kind == "f") for array in arrays]


def with_derivatives(function, inputs):
    """The value, the gradients of a loss, and those of the gradients' squares."""
    floats, value = [x for x in inputs if x.requires_grad], function(*inputs)
    first = torch.autograd.grad(value.sin().sum(), floats, create_graph=True)
    return value, first, torch.autograd.grad(sum(each.square().sum() for each in first), floats)


def test_a_mesh_has_the_derivatives_that_pytorch_finds():
    inputs = tensors(mesh())
    torch.testing.assert_close(with_derivatives(forms.Energy, inputs), with_derivatives(plain_energy, inputs))


def test_so_has_a_layer_norm():
    inputs = tensors([ROWS, WEIGHT, BIAS])
    ours = with_derivatives(lambda *inputs: forms.LayerNorm(*inputs, 1), inputs)
    torch.testing.assert_close(ours, with_derivatives(plain_layer_norm, inputs))


def test_a_scatter_has_derivatives_in_both_modes():
    position, velocity, mass = PARTICLES
    inputs = tensors([position[:2, :3], velocity[:3], mass[:2, :3]])
    assert torch.autograd.gradcheck(lambda *inputs: forms.ToGrid(*inputs, 4), inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(lambda *inputs: forms.ToGrid(*inputs, 4), inputs, check_fwd_over_rev=True)


def test_jax_compiles_differentiates_and_maps_them():
    inputs = mesh()
    wanted = forms.Energy.pull_back(*inputs, 1.0)[0]
    np.testing.assert_array_equal(jax.jit(jax.grad(forms.Energy))(*inputs), wanted)
    poses = np.stack([inputs[0], 1.2 * inputs[0]])
    mapped = jax.vmap(lambda pose: forms.Energy(pose, *inputs[1:]))(poses)
    np.testing.assert_array_equal(mapped, [forms.Energy(pose, *inputs[1:]) for pose in poses])
    mapped = jax.jit(jax.vmap(lambda x: forms.LayerNorm(x, WEIGHT, BIAS, 0)))(ROWS)
    np.testing.assert_array_equal(mapped, forms.LayerNorm(ROWS, WEIGHT, BIAS, 1))


def test_each_mapped_image_has_its_own_gradient():
    images, points = torch.rand(3, 16, 2, dtype=torch.float64), torch.tensor(PARTICLES[0])
    gradient = torch.func.grad(lambda image: forms.Sample(image, points, 4).square().sum())
    torch.testing.assert_close(torch.vmap(gradient)(images), torch.stack([gradient(image) for image in images]))


def test_dask_adds_up_the_totals_of_its_blocks():
    position, velocity, mass = PARTICLES
    lazy, status = forms.ToGrid(da.from_array(position, (4, 5, 1)), velocity, mass, 4, return_status=True)
    np.testing.assert_allclose(lazy.compute(), forms.ToGrid(*PARTICLES, 4), atol=1e-13)
    assert status.shape == (9, 11) and not status.compute().any()
    inputs = mesh()
    np.testing.assert_allclose(
        forms.Energy(*(da.from_array(x, 7) for x in inputs)).compute(), forms.Energy(*inputs)
    )


def test_dask_keeps_rows_whole():
    lazy = forms.LayerNorm(da.from_array(ROWS, (2, 30, 3)), da.from_array(WEIGHT, 20), BIAS, 1)
    np.testing.assert_array_equal(lazy.compute(), forms.LayerNorm(ROWS, WEIGHT, BIAS, 1))


def test_a_wild_index_names_its_item():
    positions, corners, rest, volume = mesh()
    corners[17, 2] = -1
    with pytest.raises(opsmith.errors.InvalidArgumentError, match=r"corners .*17.* has an index out of range"):
        forms.Energy(positions, corners, rest, volume)
    total, status = forms.Energy(positions, corners, rest, volume, return_status=True)
    assert status[17] == opsmith.Status.INDEX_OUT_OF_RANGE
    others = (np.delete(x, 17, 0) for x in (corners, rest, volume))
    np.testing.assert_allclose(total, forms.Energy(positions, *others))


def test_unsigned_integers_keep_their_dtype():
    hashed = forms.Hash(np.array([1, 2**32 - 1], np.uint32))
    assert hashed.dtype == np.uint32 and hashed.tolist() == [0x514E28B7, 0x81F16F39]
