"""The block eigensolver and its orthonormalisation."""

import pytest
import torch
from torch.testing import assert_close

from neuromap_pyg._kernels.solvers.subspace import orthonormal, random_block, subspace_iteration


def with_singular_values(values, size=300):
    left, right = (
        torch.linalg.qr(random_block(rows, len(values), seed).double()).Q
        for seed, rows in enumerate((size, len(values)))
    )
    return ((left * values) @ right).float()


BLOCKS = {
    "random": random_block(300, 16, 0),
    "several row blocks": random_block(70_000, 16, 0),
    "square": random_block(16, 16, 0),
    "uneven columns": random_block(300, 16, 0) * torch.logspace(-15, 15, 16),
    "condition 1e4": with_singular_values(torch.logspace(0, -4, 16)),
    "condition 1e10": with_singular_values(torch.logspace(0, -10, 16)),
    "repeated columns": random_block(300, 8, 0).repeat(1, 2),
    "a zero column": random_block(300, 16, 0) * torch.arange(16),
}


@pytest.mark.parametrize("kind", BLOCKS)
def test_the_basis_is_orthonormal_and_spans_the_columns(device, kind):
    block = BLOCKS[kind].to(device, copy=True)
    basis = orthonormal(block).cpu().double()
    assert torch.equal(block.cpu(), BLOCKS[kind])
    assert_close(basis.T @ basis, torch.eye(16).double(), atol=2e-6, rtol=0)
    columns = block.cpu().double()
    missed = columns - basis @ (basis.T @ columns)
    assert (missed.norm(dim=0) <= 1e-5 * columns.norm(dim=0)).all()


SPECTRA = {
    "even": torch.linspace(1, -1, 200),
    "repeated": torch.cat([torch.ones(3), torch.linspace(0.9, -1, 197)]),
    "low rank": torch.cat([torch.linspace(1, 0.5, 5), torch.zeros(195)]),
    "narrower than the block": torch.linspace(1, -1, 9),
}


def with_eigenvalues(values):
    vectors = torch.linalg.qr(random_block(len(values), len(values), 1)).Q
    return (vectors * values) @ vectors.T


@pytest.mark.parametrize("kind", SPECTRA)
def test_the_leading_eigenpairs_are_found(device, kind):
    matrix = with_eigenvalues(SPECTRA[kind]).to(device)
    values, vectors = subspace_iteration(matrix.mm, len(matrix), 5, -1, 0, device)
    assert_close(values.cpu(), SPECTRA[kind][:5], atol=1e-4, rtol=0)
    assert_close(matrix @ vectors, vectors * values, atol=3e-3, rtol=0)
    assert_close(vectors.T @ vectors, torch.eye(5, device=device))


@pytest.mark.parametrize("degree", range(1, 6))
def test_a_pass_applies_the_chebyshev_polynomial(degree):
    spectrum, start = SPECTRA["even"].double(), torch.linalg.qr(random_block(200, 16, 0)).Q.double()

    def ritz_values(basis):
        return torch.linalg.eigvalsh(basis.T @ (spectrum[:, None] * basis)).flip(0)

    # The polynomial is small from −1 to the start's lowest Ritz value.
    mapped = 2 * (spectrum + 1) / (ritz_values(start)[-1] + 1) - 1
    gain = torch.special.chebyshev_polynomial_t(mapped, degree)
    expected = ritz_values(torch.linalg.qr(gain[:, None] * start).Q)[:5]
    product = spectrum.float().diag().mm
    values, _ = subspace_iteration(product, 200, 5, -1, 0, start.device, max_products=degree)
    assert_close(values, expected.float(), atol=1e-4, rtol=0)
