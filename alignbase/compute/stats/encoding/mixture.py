"""Averaging ridge regressions on several kernels, by how well each suits a channel.

Picking the best of many kernels overfits a noisy channel, by more than a real band adds. So each channel
averages them by their marginal likelihood, under a prior that all channels teach together (empirical Bayes).
A useless band then costs almost nothing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from alignbase.compute.stats.encoding.devices import Device
from alignbase.compute.stats.encoding.ridge import Prediction, RidgePath

PRIOR_STEPS = 200
# A kernel whose prior is below this is left out.
NEGLIGIBLE = 1e-6


def empirical_prior(evidence: np.ndarray) -> np.ndarray:
    """Fit a prior by expectation maximisation, to log likelihoods of shape (n_candidates, n_channels)."""
    likelihood = special.softmax(evidence.astype(np.float64), axis=0) + 1e-100
    prior = np.full(len(likelihood), 1 / len(likelihood))
    for _ in range(PRIOR_STEPS if evidence.size else 0):
        prior = np.maximum(prior * (likelihood @ (1 / (prior @ likelihood))) / evidence.shape[1], 1e-100)
    return prior


class RidgeMixture:
    """One fold's regressions on several kernels.

    Parameters
    ----------
    paths : sequence of RidgePath
        One for each kernel.
    sample : ndarray, shape (n_train, n_channels)
        The training items' responses in some channels, from which the prior is learnt.
    device : Device
    """

    def __init__(self, paths: Sequence[RidgePath], sample: np.ndarray, device: Device) -> None:
        sample = sample[:, np.ptp(sample, axis=0) > 0].astype(np.float64)
        responses = device.put(((sample - sample.mean(axis=0)) / sample.std(axis=0)).astype(np.float32))
        evidence = [path.rotate(responses, (responses * responses).sum(0))[2]() for path in paths]
        prior = empirical_prior(np.vstack(evidence))
        priors = zip(paths, np.split(prior, np.cumsum(list(map(len, evidence)))[:-1]), strict=True)
        self._parts = [(path, np.log(own)[:, None]) for path, own in priors if own.sum() > NEGLIGIBLE]
        self.rank = max(path.rank for path in paths)

    def predict(self, responses: Any, squares: Any) -> Prediction:
        log_total = np.full(1, -np.inf)
        values = np.zeros(1, np.float32)
        least_errors = np.full(1, np.inf, np.float32)
        for path, log_prior in self._parts:
            weights, errors, evidence = path.rotate(responses, squares)
            log_posterior = evidence() + log_prior
            # A running weighted mean: the kernels so far keep their share of the new total.
            log_so_far = log_total
            log_total = np.logaddexp(log_so_far, special.logsumexp(log_posterior, axis=0))
            values = values * np.exp(log_so_far - log_total).astype(np.float32)
            values = values + path.blend(weights, np.exp(log_posterior - log_total))
            least_errors = np.minimum(least_errors, errors.min(axis=0))
        return Prediction(values, np.full(len(least_errors), np.nan), least_errors)
