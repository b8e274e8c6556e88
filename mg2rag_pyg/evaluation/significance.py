"""How far a mean over questions can be trusted. Each function takes [questions, measures] and a seed."""

from collections.abc import Iterator

import numpy as np

RESAMPLES = 10_000


def bootstrap_interval(scores: np.ndarray, seed: int = 0) -> np.ndarray:
    """The 95% percentile bootstrap interval of each column's mean: [2, measures]."""
    rng, n = np.random.default_rng(seed), len(scores)
    means = []
    for size in _blocks(n):
        draws = rng.integers(n, size=(size, n)) + n * np.arange(size)[:, None]
        means.append(np.bincount(draws.ravel(), minlength=size * n).reshape(size, n) @ scores / n)
    return np.quantile(np.concatenate(means), [0.025, 0.975], axis=0)


def paired_p_value(differences: np.ndarray, seed: int = 0) -> np.ndarray:
    """Fisher's two-sided randomization test that each column's mean is 0: [measures].

    If two retrievers were alike, each question's difference would be as likely to have the other sign.
    """
    rng, n = np.random.default_rng(seed), len(differences)
    observed = np.abs(differences.sum(0)) - 1e-9
    extreme = np.ones_like(observed)
    for size in _blocks(n):
        extreme += (np.abs(rng.choice([-1.0, 1.0], (size, n)) @ differences) >= observed).sum(0)
    return extreme / (RESAMPLES + 1)


def _blocks(n: int) -> Iterator[int]:
    """Resample counts that sum to RESAMPLES, each of about a million draws."""
    step = max(2**20 // n, 1)
    return (min(step, RESAMPLES - done) for done in range(0, RESAMPLES, step))
