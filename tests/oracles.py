"""Slow textbook versions of the policies. They share no arithmetic with the real ones."""

import copy
import itertools

import numpy as np
import torch
from scipy import optimize, stats
from scipy.optimize import minimize
from scipy.special import expit

from rl_oracles import mlp


class UCB:
    def __init__(self, arms, dim, c=1.0):
        self.c, self.history = c, [[] for _ in range(arms)]

    def scores(self, x):
        t = sum(map(len, self.history))
        return np.array(
            [
                np.mean(seen) + self.c * np.sqrt(2 * np.log(t) / len(seen)) if seen else np.inf
                for seen in self.history
            ]
        )

    def learn(self, x, arm, reward):
        self.history[arm].append(reward)


class Ridge:
    """Solves each arm's regression afresh from the rounds that it remembers."""

    def __init__(self, arms, dim, ridge=1.0, window=None):
        self.arms, self.prior, self.window, self.history = arms, ridge * np.eye(dim), window, []

    def posterior(self, arm):
        """The mean and covariance of its weights."""
        kept = self.history[-self.window :] if self.window else self.history
        A = self.prior + sum(np.outer(x, x) for x, a, _ in kept if a == arm)
        b = sum((r * x for x, a, r in kept if a == arm), np.zeros(len(A)))
        return np.linalg.solve(A, b), np.linalg.inv(A)

    def estimates(self, x):
        return np.array([self.posterior(arm)[0] @ x for arm in range(self.arms)])

    def learn(self, x, arm, reward, probability=None):
        self.history.append((x, arm, reward))


class LinUCB(Ridge):
    def __init__(self, arms, dim, alpha=1.0, **rest):
        super().__init__(arms, dim, **rest)
        self.alpha = alpha

    def scores(self, x):
        posteriors = map(self.posterior, range(self.arms))
        return np.array([mean @ x + self.alpha * np.sqrt(x @ cov @ x) for mean, cov in posteriors])


class EpsilonGreedy(Ridge):
    def __init__(self, arms, dim, epsilon=0.1, halved_after=None, **rest):
        super().__init__(arms, dim, **rest)
        self.epsilon, self.h = epsilon, halved_after

    def chances(self, x):
        epsilon = self.epsilon * (self.h / (self.h + len(self.history)) if self.h else 1)
        best = np.isclose(self.estimates(x), self.estimates(x).max(), rtol=0, atol=1e-9)
        return epsilon / self.arms + (1 - epsilon) * best / best.sum()


class SquareCB(Ridge):
    def __init__(self, arms, dim, gamma=10.0, power=0.5, **rest):
        super().__init__(arms, dim, **rest)
        self.gamma, self.power = gamma, power

    def chances(self, x):
        gaps = self.estimates(x).max() - self.estimates(x)
        p, best = 1 / (self.arms + self.gamma * len(self.history) ** self.power * gaps), gaps < 1e-9
        return np.where(best, (1 - p[~best].sum()) / best.sum(), p)


class Exp3:
    def __init__(self, arms, dim, gamma=None, rounds=200):
        self.gamma = gamma or min(1, np.sqrt(arms * np.log(arms) / ((np.e - 1) * rounds)))
        self.w = np.ones(arms)

    def chances(self, x):
        return (1 - self.gamma) * self.w / self.w.sum() + self.gamma / len(self.w)

    def learn(self, x, arm, reward, probability):
        self.w[arm] *= np.exp(self.gamma * (reward / probability) / len(self.w))


class Thompson:
    def __init__(self, arms, dim, successes=1.0, failures=1.0):
        self.prior, self.seen = (successes, failures), [[] for _ in range(arms)]

    def draws(self, x, rng, size):
        """[arms, size]"""
        a, b = self.prior
        return [rng.beta(a + sum(r), b + len(r) - sum(r), size) for r in self.seen]

    def learn(self, x, arm, reward):
        self.seen[arm].append(reward)


class LinTS(LinUCB):
    def __init__(self, arms, dim, alpha=0.5, **rest):
        super().__init__(arms, dim, alpha, **rest)

    def draws(self, x, rng, size):
        posteriors = map(self.posterior, range(self.arms))
        return [rng.multivariate_normal(m, self.alpha**2 * cov, size) @ x for m, cov in posteriors]


class LogisticTS:
    """Minimises each round's objective over all the weights, with a general optimiser."""

    def __init__(self, arms, dim, alpha=1.0, ridge=1.0):
        self.alpha, self.m, self.q = alpha, np.zeros((arms, dim)), np.full((arms, dim), ridge)

    def draws(self, x, rng, size):
        spreads = self.alpha / np.sqrt(self.q)
        return [rng.normal(m, s, (size, len(x))) @ x for m, s in zip(self.m, spreads, strict=True)]

    def learn(self, x, arm, reward):
        def objective(w):
            loss = reward * np.logaddexp(0, -w @ x) + (1 - reward) * np.logaddexp(0, w @ x)
            return self.q[arm] @ (w - self.m[arm]) ** 2 / 2 + loss

        self.m[arm] = minimize(objective, self.m[arm], tol=1e-9, jac="3-point").x
        p = expit(self.m[arm] @ x)
        self.q[arm] += x**2 * p * (1 - p)


class LinPRUCB:
    """Keeps every example with its weight, and solves each weighted regression from scratch."""

    def __init__(self, arms, dim, alpha=1.0, beta=0.5, eta=0.9, ridge=1.0):
        self.alpha, self.beta, self.eta, self.prior = alpha, beta, eta, ridge * np.eye(dim)
        self.real = [[] for _ in range(arms)]
        self.pseudo = [[] for _ in range(arms)]

    def estimate(self, arm, x, width):
        examples = [(1.0, example) for example in self.real[arm]]
        examples += [(self.eta**age, e) for age, e in enumerate(reversed(self.pseudo[arm]))]
        weights = np.array([weight for weight, _ in examples])
        X = np.array([context for _, (context, _) in examples]).reshape(-1, len(x))
        y = np.array([target for _, (_, target) in examples])
        Q = self.prior + X.T * weights @ X
        return np.linalg.solve(Q, X.T * weights @ y) @ x + width * np.sqrt(
            x @ np.linalg.solve(Q, x)
        )

    def scores(self, x):
        return np.array([self.estimate(arm, x, self.alpha) for arm in range(len(self.real))])

    def learn(self, x, chosen, reward):
        for arm in range(len(self.real)):
            if arm != chosen:
                self.pseudo[arm].append((x, min(self.estimate(arm, x, self.beta), 1)))
        self.real[chosen].append((x, reward))


class DQN:
    """One replica in ordinary PyTorch: modules, autograd and torch.optim, in float64."""

    def __init__(self, settings, initial_layers):
        self.settings, self.memory, self.steps = settings, [], 0
        self.online = mlp(initial_layers, torch.nn.ReLU)
        self.target = copy.deepcopy(self.online)
        self.optimiser = torch.optim.Adam(self.online.parameters(), settings.learning_rate)

    def q(self, x):
        return self.online(torch.tensor(x)).detach().numpy()

    def learn(self, transition, draws):
        """`draws` yields the uniform numbers that pick each batch."""
        settings, slot = self.settings, self.steps % self.settings.buffer_size
        self.memory[slot : slot + 1] = [transition]
        self.steps += 1
        if self.steps >= settings.warmup and self.steps % settings.train_every == 0:
            batch = [self.memory[int(u * len(self.memory))] for u in next(draws)]
            loss = sum(itertools.starmap(self.squared_error, batch)) / len(batch)
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
        if self.steps % settings.target_every == 0:
            self.target = copy.deepcopy(self.online)

    def squared_error(self, x, arm, reward, following, terminal):
        target = float(reward)
        if not terminal:
            future = self.target(torch.tensor(following)).detach().numpy()
            best = (self.q(following) if self.settings.double else future).argmax()
            target += self.settings.gamma * future[best]
        return (self.online(torch.tensor(x))[arm] - target) ** 2


def hall_interval(values, level=0.95):
    """Hall's (1992) transformation, inverted numerically, as a factor on Student's interval."""
    n, z = len(values), stats.norm.ppf((1 + level) / 2)
    doubt = min(0.4, np.sqrt(6 * (n - 2) / ((n + 1) * (n + 3))))

    def factor(skew):
        skew = np.clip(skew, 0, 9 * n**0.5 / (8 * z))

        def transformed(w):
            return n**0.5 * (w + skew * w**2 / 3 + skew**2 * w**3 / 27 + skew / (6 * n))

        return -optimize.brentq(lambda w: transformed(w) + z, -99, 0, xtol=1e-14) * n**0.5 / z

    half_width, skew = stats.t.ppf((1 + level) / 2, n - 1) * stats.sem(values), stats.skew(values)
    return [np.mean(values) + side * half_width * factor(doubt + side * skew) for side in (-1, 1)]
