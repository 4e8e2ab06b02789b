"""MaxRat and Opt: the kernel, or the combination, with the largest MMD² over its standard deviation."""

import numpy as np

from ..arrays import Floats
from .training import Training, only

#: Added to each variance, as a share of the largest. Without it a tiny kernel that has seen one
#: close pair has as good a ratio as any.
RIDGE = 1e-6
#: Added to each variance, as a share of itself: neighbouring bandwidths make Q singular.
JITTER = 1e-6


def ratios(eta: Floats, q: Floats) -> Floats:
    """η / σ for each kernel, where `q` is the covariance of h. 0 where nothing varies."""
    deviations = np.sqrt(_ridged(q).diagonal())
    return np.divide(eta, deviations, out=np.zeros_like(eta), where=deviations > 0)


def best_kernel(eta: Floats, q: Floats) -> Floats:
    return only(np.argmax(ratios(eta, q)), len(eta))


def best_combination(eta: Floats, q: Floats) -> Floats:
    """Minimise βᵀQβ subject to βᵀη = 1 and β ≥ 0; then scale β to sum to 1."""
    if not (ratios(eta, q) > 0).any():  # the constraints cannot be met
        return best_kernel(eta, q)
    import quadprog  # GPL, and so loaded only for those who ask for it

    # quadprog's tolerances are absolute, so solve in units where Q is a correlation and max η is 1.
    q = _ridged(q)
    deviations = np.sqrt(q.diagonal())
    scores = eta / deviations
    constraints = np.column_stack([scores / scores.max(), np.eye(len(eta))])
    bounds = only(0, len(eta) + 1)
    correlations = q / deviations / deviations[:, None]
    solution = quadprog.solve_qp(correlations, np.zeros(len(eta)), constraints, bounds, meq=1)[0]
    weights: Floats = np.where(solution > 1e-9 * solution.max(), solution, 0.0) / deviations
    return weights / float(weights.sum())


def maxrat(training: Training) -> Floats:
    return best_kernel(training.moments.mean, training.moments.cov)


def opt(training: Training) -> Floats:
    return best_combination(training.moments.mean, training.moments.cov)


def _ridged(q: Floats) -> Floats:
    variances = q.diagonal()
    return q + np.diag(JITTER * variances + RIDGE * variances.max())
