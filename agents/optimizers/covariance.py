"""Covariance adaptation (active CMA-ES), for rugged, noisy and rotated landscapes.

The symbols and learning rates are the usual ones for CMA-ES. Samples come in mirrored pairs.
"""

import itertools
import math
from statistics import median

import numpy as np

from isl_envs.agents.optimizers.searches import Context, Search
from isl_envs.arrays import Array, Floats
from isl_envs.jit import kernel

_FIRST_SIGMA = 0.25
_WIDEST = 0.7  # wider steps only fold back into the box
_FULL_MATRIX = 200  # in more dimensions, only the diagonal can be afforded or learned
_EDGE = 0.05


def covariance_adaptation(context: Context) -> Search:
    n, growth = len(context.point), context.growth
    strategy = _Strategy(context.point, _offspring(context, growth))
    bests: list[float] = []
    medians: list[float] = []
    means: list[Floats] = []
    noise = 0.0  # its share of the variance within a generation
    if context.noisy:
        context.estimate = lambda: _settled_mean(means or [strategy.mean], medians)
    for generation in itertools.count():
        if generation % strategy.root_lasts == 0 and not strategy.factorise():
            return
        z = context.generator.standard_normal((strategy.offspring // 2, n))
        y = z @ strategy.root.T if strategy.full else z * strategy.root
        z, y = np.concatenate([z, -z]), np.concatenate([y, -y])
        samples = _fold(strategy.mean + strategy.sigma * y)
        if context.noisy:
            values, again = np.split((yield np.concatenate([samples, samples[:2]])), [-2])
            # Where noise drowns the differences between samples, they must lie further apart.
            if 0 <= (share := np.mean((again - values[:2]) ** 2) / 2 / values.var()) < math.inf:
                noise += 0.3 * (min(share, 2) - noise)
            strategy.sigma *= 1.2 if noise > 0.35 else 1
        else:
            values = yield samples
        order = values.argsort(kind="stable")
        strategy.update(z[order], y[order])
        if context.noisy:
            means.append(strategy.mean.copy())
        bests.append(values.item(order[0]))
        medians.append(values.item(order[len(order) // 2]))
        if generation % 10 == 9:  # in many dimensions, the mean is far better than any sample
            yield _fold(strategy.mean[None].copy())

        lately = min(bests[-10:])
        if len(bests) >= 10 and not max(medians[-10:]) - lately > 1e-11 * abs(lately):
            return  # converged, or on a plateau
        if len(bests) >= 2 * (span := 15 + 45 * n // strategy.offspring):
            if all(median(past[span:]) >= median(past[:span]) for past in (bests, medians)):
                if not context.noisy:
                    return
                strategy.resize(_offspring(context, growth := growth + 1))  # to average more noise
            del bests[:span], medians[:span], means[:span]


def _offspring(context: Context, growth: int) -> int:
    """More at each restart, as far as the budget leaves enough generations."""
    n = len(context.point)
    usual = 4 + int(3 * math.log(n))
    affordable = min(context.left() / (40 * math.sqrt(n)), 2**22 / n)
    wanted = 2.5 * usual * 2.5 ** min(growth, 20)
    return 2 * math.ceil(max(usual, context.batch_size, min(wanted, affordable)) / 2)


def _settled_mean(means: list[Floats], medians: list[float]) -> Floats:
    """The average of the means since the values first came down to their present level."""
    level = median(medians[-10:] or [0])
    first = next((i for i, value in enumerate(medians) if value <= level), 0)
    return _fold(np.mean(means[first:], axis=0)[None]).ravel()


class _Strategy:
    def __init__(self, mean: Floats, offspring: int) -> None:
        n = len(mean)
        self.mean, self.sigma = mean.copy(), _FIRST_SIGMA
        self.full = n <= _FULL_MATRIX
        self.covariance = np.eye(n) if self.full else np.ones(n)
        self.path_sigma, self.path_c = np.zeros((2, n))
        self.usual_length = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))
        self.resize(offspring)

    def resize(self, offspring: int) -> None:
        n, self.offspring = len(self.mean), offspring
        raw = math.log((offspring + 1) / 2) - np.log(np.arange(1, offspring + 1))
        good, bad = np.maximum(raw, 0), np.maximum(-raw, 0)
        self.good, bad = good / good.sum(), bad / bad.sum()
        self.mu = mu = 1 / float(self.good @ self.good)
        faster = 1 if self.full else (n + 2) / 3
        self.c_sigma = (mu + 2) / (n + mu + 5)
        self.damping = 1 + 2 * max(0, math.sqrt((mu - 1) / (n + 1)) - 1) + self.c_sigma
        self.c_c = (4 + mu / n) / (n + 4 + 2 * mu / n)
        self.c_1 = faster * 2 / ((n + 1.3) ** 2 + mu)
        self.c_mu = min(1 - self.c_1, faster * 2 * (mu - 1.75 + 1 / mu) / ((n + 2) ** 2 + mu))
        self.bad = bad * min(
            1 + self.c_1 / self.c_mu,
            1 + 2 / float(bad @ bad) / (mu + 2),
            (1 - self.c_1 - self.c_mu) / (n * self.c_mu),  # keeps the matrix positive definite
        )
        self.decay = 1 - self.c_1 - self.c_mu * (1 - float(self.bad.sum()))
        self.root_lasts = math.ceil(0.3 / (n * (self.c_1 + self.c_mu)))  # generations

    def factorise(self) -> bool:
        """Find the covariance's root, and say whether steps can still be told apart."""
        try:
            self.root: Array = (np.linalg.cholesky if self.full else np.sqrt)(self.covariance)
        except np.linalg.LinAlgError:
            return False
        widest = self.sigma * float(self.root.max())
        if widest > _WIDEST:
            self.sigma *= _WIDEST / widest
        return widest > 1e-15

    def update(self, z: Floats, y: Floats) -> None:
        """Learn from standard normal draws `z` and their steps `y`, sorted best first."""
        n, step = len(self.mean), self.good @ y
        self.mean += self.sigma * step
        self.path_sigma *= 1 - self.c_sigma
        self.path_sigma += math.sqrt(self.c_sigma * (2 - self.c_sigma) * self.mu) * (self.good @ z)
        length = math.sqrt(self.path_sigma @ self.path_sigma) / self.usual_length
        self.sigma *= math.exp(min(self.c_sigma / self.damping * (length - 1), 1))
        self.path_c *= 1 - self.c_c
        if length < 1.4 + 2 / (n + 1):
            self.path_c += math.sqrt(self.c_c * (2 - self.c_c) * self.mu) * step

        weights = self.c_mu * (self.good - self.bad * n / np.vecdot(z, z))
        weights, y = np.concatenate([weights, [self.c_1]]), np.concatenate([y, self.path_c[None]])
        self.covariance *= self.decay
        self.covariance += (y.T * weights) @ y if self.full else weights @ y**2


@kernel(allocates=False)
def _reflect(x: float) -> float:
    """Mirror into [-1, 1], with a rounded fold so that an optimum on a bound is smooth."""
    wall = 1.0 + _EDGE
    x = wall - abs((x + wall) % (4 * wall) - 2 * wall)
    rounded = math.copysign(1.0 - (wall - abs(x)) ** 2 / (4 * _EDGE), x)
    return rounded if abs(x) > 1.0 - _EDGE else x


@kernel
def _fold(samples: Floats) -> Floats:
    for i in range(len(samples)):
        for j in range(samples.shape[1]):
            if abs(samples[i, j]) > 1.0 - _EDGE:
                samples[i, j] = _reflect(samples[i, j])
    return samples
