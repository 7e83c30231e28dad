"""Models with `fit` and `predict`."""

import io
import logging
import time
import warnings

import numpy as np
from scipy.special import expit, logsumexp
from tqdm import tqdm

from whole_programs.marks import accelerate, program

logger = logging.getLogger(__name__)


def make_blobs(n, centres, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(centres), size=n)
    return np.asarray(centres, float)[labels] + rng.normal(size=(n, len(centres[0]))), labels


class LogisticRegression:
    def __init__(self, lr=0.3, max_iter=500, patience=20, verbose=False):
        self.lr, self.max_iter, self.patience, self.verbose = lr, max_iter, patience, verbose
        self.coef_ = None

    @accelerate
    def fit(self, X, y, X_val, y_val):
        start = time.time()
        self.coef_, self.intercept_, self.history_ = np.zeros(X.shape[1]), 0.0, []
        best, waited = np.inf, 0
        for epoch in range(self.max_iter):
            error = expit(X @ self.coef_ + self.intercept_) - y
            self.coef_ -= self.lr * X.T @ error / len(y)
            self.intercept_ -= self.lr * error.mean()
            p = np.clip(self.predict_proba(X_val), 1e-12, 1 - 1e-12)
            loss = -np.mean(y_val * np.log(p) + (1 - y_val) * np.log(1 - p))
            self.history_.append(loss)
            if self.verbose and epoch % 100 == 0:
                print(f"epoch {epoch:4d}  val loss {loss:.4f}")
            if loss < best - 1e-7:
                best, waited = loss, 0
            else:
                waited += 1
                if waited >= self.patience:
                    logger.info("stopping early at epoch %d", epoch)
                    break
        self.fit_time_ = time.time() - start
        return self

    def predict_proba(self, X):
        return expit(X @ self.coef_ + self.intercept_)


@program(30, 1500)
def logistic_early_stopping(epochs):
    X, y = make_blobs(600, [[0, 0, 0, 0], [1.5, -1, 0.5, 2]])
    model = LogisticRegression(lr=0.05, max_iter=epochs, verbose=True).fit(X[:450], y[:450], X[450:], y[450:])
    return model.coef_, model.intercept_, model.history_


class GaussianMixture:
    def __init__(self, k, max_iter=25, tol=1e-9):
        self.k, self.max_iter, self.tol = k, max_iter, tol

    def _log_density(self, X):
        from scipy.stats import multivariate_normal

        columns = [multivariate_normal.logpdf(X, m, c) for m, c in zip(self.means, self.covs, strict=True)]
        return np.column_stack(columns) + np.log(self.weights)

    @accelerate
    def fit(self, X):
        n, d = X.shape
        self.means = X[np.random.RandomState(1).choice(n, self.k, replace=False)]
        self.covs = np.array([np.cov(X.T)] * self.k)
        self.weights = np.full(self.k, 1 / self.k)
        previous = -np.inf
        for iteration in range(self.max_iter):
            log_p = self._log_density(X)
            total = logsumexp(log_p, axis=1, keepdims=True)
            resp = np.exp(log_p - total)
            counts = resp.sum(axis=0)
            self.weights, self.means = counts / n, resp.T @ X / counts[:, None]
            for j in range(self.k):
                centred = X - self.means[j]
                self.covs[j] = (resp[:, j] * centred.T) @ centred / counts[j] + 1e-6 * np.eye(d)
            logger.debug("iteration %d: log likelihood %.6f", iteration, total.mean())
            if abs(total.mean() - previous) < self.tol:
                break
            previous = total.mean()
        else:
            warnings.warn(f"EM did not converge in {self.max_iter} iterations", RuntimeWarning, stacklevel=1)
        return self


@program(100, 8000)
def gaussian_mixture(n):
    model = GaussianMixture(3).fit(make_blobs(n, [[0, 0], [2.5, 1], [-1, 2.5]])[0])
    return model.weights, model.means, model.covs


def soft_threshold(value, amount):
    return np.sign(value) * max(abs(value) - amount, 0.0)


@accelerate
def lasso_path(X, y, alphas, sweeps=25, progress=None):
    n, d = X.shape
    w, residual, norms = np.zeros(d), y.copy(), (X**2).sum(axis=0)
    path = {}
    for alpha in tqdm(alphas, desc="alpha", file=progress):
        for _ in range(sweeps):
            for j in range(d):
                old = w[j]
                w[j] = soft_threshold(X[:, j] @ residual + norms[j] * old, alpha * n) / norms[j]
                residual -= X[:, j] * (w[j] - old)
        path[f"{alpha:.3g}"] = w.copy()
    return path


@program(2, 20)
def lasso_coordinate_descent(count):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(120, 30))
    y = X[:, :4] @ [3.0, -2.0, 1.0, 0.5] + 0.1 * rng.normal(size=120)
    return lasso_path(X, y, np.logspace(0, -3, count), progress=io.StringIO())


class Node:
    def __init__(self, value, feature=None, threshold=None, left=None, right=None):
        self.value, self.feature, self.threshold, self.left, self.right = (
            value,
            feature,
            threshold,
            left,
            right,
        )


class RegressionTree:
    def __init__(self, max_depth=4, min_leaf=10):
        self.max_depth, self.min_leaf, self.root = max_depth, min_leaf, None

    def _best_split(self, X, y):
        best, total, n = (0.0, None, None), y.sum(), len(y)
        for feature in range(X.shape[1]):
            order, left = np.argsort(X[:, feature]), 0.0
            for count in range(1, n - self.min_leaf + 1):
                left += y[order[count - 1]]
                gain = left**2 / count + (total - left) ** 2 / (n - count) - total**2 / n
                if count >= self.min_leaf and gain > best[0] + 1e-9:
                    best = (gain, feature, X[order[count - 1], feature])
        return best

    def _grow(self, X, y, depth):
        _, feature, threshold = self._best_split(X, y) if depth < self.max_depth else (0, None, None)
        if feature is None:
            return Node(y.mean())
        mask = X[:, feature] <= threshold
        children = self._grow(X[mask], y[mask], depth + 1), self._grow(X[~mask], y[~mask], depth + 1)
        return Node(y.mean(), feature, threshold, *children)

    @accelerate
    def fit(self, X, y):
        self.root = self._grow(X, y, 0)
        return self

    @accelerate
    def predict(self, X):
        out = []
        for row in X:
            node = self.root
            while node.left is not None:
                node = node.left if row[node.feature] <= node.threshold else node.right
            out.append(node.value)
        return np.array(out)


@program(60, 3000)
def regression_tree(n):
    X = np.random.default_rng(3).uniform(-2, 2, (n, 4))
    return RegressionTree().fit(X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2]).predict(X)


def minibatches(X, y, size, rng):
    order = rng.permutation(len(X))
    for start in range(0, len(X), size):
        chosen = order[start : start + size]
        yield X[chosen], y[chosen]


class Perceptron:
    def __init__(self, sizes, seed=0):
        self.rng = np.random.default_rng(seed)
        self.params = {}
        for layer in (1, 2):
            self.params[f"W{layer}"] = self.rng.normal(size=sizes[layer - 1 : layer + 1]) * 0.3
            self.params[f"b{layer}"] = np.zeros(sizes[layer])

    def gradients(self, X, y):
        hidden = np.tanh(X @ self.params["W1"] + self.params["b1"])
        scores = hidden @ self.params["W2"] + self.params["b2"]
        p = np.exp(scores - scores.max(axis=1, keepdims=True))
        p /= p.sum(axis=1, keepdims=True)
        loss = -np.log(p[np.arange(len(y)), y]).mean()
        p[np.arange(len(y)), y] -= 1
        back = p @ self.params["W2"].T * (1 - hidden**2)
        return loss, {"W1": X.T @ back, "b1": back.sum(0), "W2": hidden.T @ p, "b2": p.sum(0)}

    @accelerate
    def fit(self, X, y, epochs, lr=0.003, plot=False):
        losses = []
        bar = tqdm(range(epochs), file=io.StringIO())
        for _ in bar:
            running = []
            for batch, labels in minibatches(X, y, 32, self.rng):
                loss, grads = self.gradients(batch, labels)
                for name, grad in grads.items():
                    self.params[name] -= lr * grad
                running.append(loss)
            losses.append(float(np.mean(running)))
            bar.set_postfix(loss=f"{losses[-1]:.3f}")
        if plot:
            import matplotlib.pyplot as plt

            plt.plot(losses)
            plt.show()
        return losses


@program(2, 40)
def perceptron_minibatches(epochs):
    model = Perceptron([3, 16, 3])
    return model.fit(*make_blobs(640, np.eye(3) * 2), epochs), model.params
