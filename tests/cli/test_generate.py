"""starmeans generate"""

import hashlib
from pathlib import Path

import numpy as np
import pytest
from scipy import stats


def generate(starmeans, rows, dims, k, *options):
    shape = ["--rows", rows, "--dims", dims, "-k", k]
    starmeans("generate", *shape, *options, "--force", "-o", "rows.npy")
    return np.load("rows.npy")


def test_one_component_is_normal_into_its_tails(starmeans):
    values = generate(starmeans, 1_000_000, 2, 1).astype(float)
    scores = ((values - values.mean(axis=0)) / values.std(axis=0)).ravel()
    assert stats.kstest(scores[:200_000], "norm").pvalue > 0.001
    assert abs(np.corrcoef(values.T)[0, 1]) < 0.005
    for limit in (1, 3, 4):
        expected = scores.size * 2 * stats.norm.sf(limit)
        assert abs((np.abs(scores) > limit).sum() - expected) < 4 * expected**0.5


@pytest.mark.parametrize("dims", [1, 33, 70_000])
def test_the_bytes_depend_on_the_seed_alone(starmeans, dims):
    rows = 600_000 // dims
    first = generate(starmeans, rows, dims, 7, "--threads", 1, "--memory", "1G")
    assert first.shape == (rows, dims)
    assert first.dtype == np.float32
    again = generate(starmeans, rows, dims, 7, "--threads", 5, "--memory", "6M")
    assert np.array_equal(first, again)
    assert np.array_equal(first[:3], generate(starmeans, 3, dims, 7))
    assert not np.array_equal(first[:3], generate(starmeans, 3, dims, 7, "--seed", 1))


def test_the_bytes_are_the_same_on_every_machine(starmeans):
    generate(starmeans, 5000, 20, 9)
    assert hashlib.sha256(Path("rows.npy").read_bytes()).hexdigest().startswith("778746f4403c8832")


@pytest.mark.parametrize("dims", [2, 32])
def test_components_overlap_and_differ_in_size(starmeans, dims):
    rows = generate(starmeans, 20_000, dims, 8)
    result = starmeans("kmeans", "rows.npy", "-k", 8, "--n-init", 3, "-o", "out").result
    sizes = np.bincount(result.labels)
    assert sizes.max() > 1.5 * sizes.min()
    distances = np.sort(((rows[:, None] - result.centers) ** 2).sum(axis=2), axis=1)
    torn = (distances[:, 1] - distances[:, 0] < 2).mean()
    assert 0.001 < torn < 0.3


def test_a_mixture_beyond_any_file_is_refused(starmeans):
    shape = ["--rows", 2**62, "--dims", 1000, "-k", 2]
    assert "larger" in starmeans.fails("generate", *shape, "-o", "rows.npy", status=2)
    assert not list(Path().iterdir())
