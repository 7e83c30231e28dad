"""Markov chain Monte Carlo, and optimisers."""

import io
import logging
import math
import random
import warnings

import numpy as np
from scipy import optimize, stats
from scipy.integrate import solve_ivp
from tqdm import tqdm

from whole_programs.marks import accelerate, program

logger = logging.getLogger(__name__)


def log_posterior(theta, x, y):
    slope, intercept, log_sigma = theta
    if abs(log_sigma) > 5:
        return -np.inf
    return -len(x) * log_sigma - 0.5 * np.sum((y - slope * x - intercept) ** 2) / np.exp(2 * log_sigma)


@accelerate
def metropolis(log_p, start, draws, args=(), scale=0.5, seed=0):
    rng = np.random.default_rng(seed)
    chain, current, accepted = np.empty((draws, len(start))), np.array(start), 0
    current_p = log_p(current, *args)
    for i in tqdm(range(draws), file=io.StringIO()):
        proposal = current + scale * rng.standard_normal(len(start))
        proposal_p = log_p(proposal, *args)
        if np.log(rng.random()) < proposal_p - current_p:
            current, current_p = proposal, proposal_p
            accepted += 1
        chain[i] = current
    if accepted / draws < 0.2:
        warnings.warn(f"only {accepted / draws:.0%} of proposals were accepted", stacklevel=1)
    return chain, stats.describe(chain[draws // 2 :]).mean


@program(40, 6000)
def metropolis_regression(draws):
    x = np.linspace(-2, 2, 50)
    y = 1.5 * x - 0.7 + np.random.default_rng(0).normal(0, 0.5, 50)
    return metropolis(log_posterior, [0.0, 0.0, 0.0], draws, args=(x, y), scale=0.15)


class TopicModel:
    def __init__(self, topics, alpha=0.1, beta=0.01):
        self.topics, self.alpha, self.beta = topics, alpha, beta

    @accelerate
    def fit(self, texts, sweeps):
        vocabulary = sorted({word for text in texts for word in text.lower().split()})
        index = {word: k for k, word in enumerate(vocabulary)}
        documents = [[index[word] for word in text.lower().split()] for text in texts]
        by_document, by_word = np.zeros((len(texts), self.topics)), np.zeros((len(index), self.topics))
        assigned = [np.random.randint(self.topics, size=len(words)) for words in documents]
        for d, words in enumerate(documents):
            np.add.at(by_document[d], assigned[d], 1)
            np.add.at(by_word, (words, assigned[d]), 1)
        totals = by_word.sum(axis=0)
        for sweep in range(sweeps):
            for d, words in enumerate(documents):
                for position, word in enumerate(words):
                    k = assigned[d][position]
                    by_document[d, k] -= 1
                    by_word[word, k] -= 1
                    totals[k] -= 1
                    p = (by_document[d] + self.alpha) * (by_word[word] + self.beta)
                    p = np.cumsum(p / (totals + self.beta * len(index)))
                    k = assigned[d][position] = np.searchsorted(p, np.random.random() * p[-1])
                    by_document[d, k] += 1
                    by_word[word, k] += 1
                    totals[k] += 1
            logger.info("finished sweep %d of %d", sweep + 1, sweeps)
        return [[vocabulary[w] for w in np.argsort(-column, kind="stable")[:4]] for column in by_word.T]


@program(1, 8)
def gibbs_topics(sweeps):
    np.random.seed(1)
    themes = ["Oar boat river stroke crew", "loop array compile vector cache", "bread flour oven salt yeast"]
    texts = [" ".join(np.random.choice(f"{themes[d % 3]} the of".split(), 30)) for d in range(30)]
    return TopicModel(3).fit(texts, sweeps)


@accelerate
def anneal(distance, steps, temperature=1.0, cooling=0.9997):
    n = len(distance)
    tour = list(range(n))
    random.shuffle(tour)
    length = sum(distance[tour[i - 1], tour[i]] for i in range(n))
    best, best_tour = length, tour[:]
    for step in range(steps):
        i = random.randint(1, n - 3)
        j = random.randint(i + 1, n - 2)
        a, b, c, d = tour[i - 1], tour[i], tour[j], tour[j + 1]
        change = distance[a, c] + distance[b, d] - distance[a, b] - distance[c, d]
        if change < 0 or random.random() < math.exp(-change / temperature):
            tour[i : j + 1] = reversed(tour[i : j + 1])
            length += change
            if length < best - 1e-9:
                best, best_tour = length, tour[:]
        temperature *= cooling
        if step % 5000 == 0:
            logger.info("step %d: T=%.4f, best=%.3f", step, temperature, best)
    return best_tour, best


@program(100, 25000)
def annealed_tour(steps):
    random.seed(2)
    points = np.random.default_rng(2).random((40, 2))
    return anneal(np.linalg.norm(points[:, None] - points, axis=2), steps)


@accelerate
def fit_garch(returns):
    history = []

    def negative_log_likelihood(params):
        omega, alpha, beta = params
        variance, total = returns.var(), 0.0
        for r in returns:
            total += math.log(variance) + r * r / variance
            variance = omega + alpha * r * r + beta * variance
        return total / 2

    def record(params):
        history.append(params.copy())
        logger.debug("iteration %d: %s", len(history), params)

    result = optimize.minimize(
        negative_log_likelihood,
        [0.2, 0.1, 0.6],
        method="Nelder-Mead",
        bounds=[(1e-3, 2), (0, 0.5), (0, 0.95)],
        callback=record,
        options={"maxiter": 40},
    )
    if not result.success:
        warnings.warn(result.message, optimize.OptimizeWarning, stacklevel=1)
    return result.x, result.fun, len(history)


@program(60, 2500)
def garch_likelihood(n):
    return fit_garch(np.random.default_rng(3).normal(size=n) * (1 + 0.5 * np.sin(np.arange(n) / 20)))


@accelerate
def reaction_rates(t, concentrations, k1, k2):
    a, b, _ = concentrations
    return [-k1 * a, k1 * a - k2 * b * b, k2 * b * b]


@program(2, 40)
def kinetics_right_hand_side(runs):
    t, curves = np.linspace(0, 20, 30), []
    for k1 in np.linspace(0.3, 2.0, runs):
        curves.append(solve_ivp(reaction_rates, (0, 20), [1.0, 0, 0], t_eval=t, args=(k1, 0.8), rtol=1e-6).y)
    return curves
