"""Reinforcement learning."""

import enum
import io
import logging
import math
import random
import time
from collections import defaultdict, deque, namedtuple

import numpy as np
from tqdm import tqdm

from whole_programs.marks import accelerate, program

logger = logging.getLogger(__name__)
Transition = namedtuple("Transition", "state action reward next_state done")


class CliffWalk:
    rows, cols = 4, 12

    def reset(self):
        self.row, self.col = 3, 0
        return self.row * self.cols + self.col

    def step(self, action):
        dr, dc = [(-1, 0), (0, 1), (1, 0), (0, -1)][action]
        self.row = min(max(self.row + dr, 0), self.rows - 1)
        self.col = min(max(self.col + dc, 0), self.cols - 1)
        if self.row == 3 and 0 < self.col < 11:
            return self.reset(), -100.0, False, {"fell": True}
        return self.row * self.cols + self.col, -1.0, (self.row, self.col) == (3, 11), {}


@accelerate
def q_learning(env, episodes, alpha=0.5, gamma=0.95, epsilon=0.1):
    Q = np.random.uniform(-0.01, 0.01, (env.rows * env.cols, 4))
    returns, falls = [], 0
    for episode in tqdm(range(episodes), file=io.StringIO()):
        state, total, done = env.reset(), 0.0, False
        while not done:
            action = np.random.randint(4) if np.random.rand() < epsilon else np.argmax(Q[state])
            next_state, reward, done, info = env.step(action)
            Q[state, action] += alpha * (
                reward + gamma * np.max(Q[next_state]) * (not done) - Q[state, action]
            )
            falls += info.get("fell", False)
            state, total = next_state, total + reward
        returns.append(total)
        if (episode + 1) % 100 == 0:
            print(f"episode {episode + 1}: {np.mean(returns[-100:]):.2f}")
    return Q, returns, falls


@program(2, 400)
def cliff_q_learning(episodes):
    np.random.seed(0)
    return q_learning(CliffWalk(), episodes)


class UpperConfidence:
    def __init__(self, arms):
        self.counts, self.values, self.t = np.zeros(arms), np.zeros(arms), 0

    @accelerate
    def choose(self):
        self.t += 1
        if self.t <= len(self.counts):
            return self.t - 1
        return int(np.argmax(self.values + np.sqrt(2 * math.log(self.t) / self.counts)))

    @accelerate
    def learn(self, arm, reward):
        self.counts[arm] += 1
        self.values[arm] += (reward - self.values[arm]) / self.counts[arm]
        logger.debug("arm %d paid %.3f", arm, reward)


@program(30, 10000)
def bandit_steps(pulls):
    rng = random.Random(1)
    means, agent = [rng.random() for _ in range(10)], UpperConfidence(10)
    for _ in range(pulls):
        arm = agent.choose()
        agent.learn(arm, rng.gauss(means[arm], 0.5))
    return agent.counts, agent.values


class CartPole:
    def __init__(self, seed):
        self.rng, self.state = np.random.default_rng(seed), None

    def reset(self):
        self.state = self.rng.uniform(-0.05, 0.05, 4)
        return self.state.copy()

    def step(self, action):
        assert action in (0, 1), f"{action!r} is not an action"
        x, speed, angle, spin = self.state
        push = ((10.0 if action else -10.0) + 0.05 * spin**2 * math.sin(angle)) / 1.1
        turn = (9.8 * math.sin(angle) - math.cos(angle) * push) / (2 / 3 - math.cos(angle) ** 2 / 22)
        self.state = self.state + 0.02 * np.array([speed, push - turn * math.cos(angle) / 22, spin, turn])
        return self.state.copy(), 1.0, bool(abs(x) > 2.4 or abs(angle) > 0.21)


class Reinforce:
    def __init__(self, lr=0.01, gamma=0.98):
        self.theta, self.lr, self.gamma = np.zeros((4, 2)), lr, gamma

    def policy(self, state):
        weights = np.exp(state @ self.theta)
        return weights / weights.sum()

    @accelerate
    def train(self, env, episodes, time_limit=3600):
        deadline, lengths = time.monotonic() + time_limit, []
        for episode in range(episodes):
            state, grads, rewards = env.reset(), [], []
            for _ in range(60):
                p = self.policy(state)
                action = np.random.choice(2, p=p)
                grads.append(np.outer(state, np.eye(2)[action] - p))
                state, reward, done = env.step(action)
                rewards.append(reward)
                if done:
                    break
            future = 0.0
            for grad, reward in zip(reversed(grads), reversed(rewards), strict=True):
                future = reward + self.gamma * future
                self.theta += self.lr * future * grad
            lengths.append(len(rewards))
            logger.info("episode %d lasted %d steps", episode, lengths[-1])
            if time.monotonic() > deadline:
                break
        return lengths


@program(2, 60)
def cart_pole_reinforce(episodes):
    np.random.seed(2)
    agent = Reinforce()
    return agent.train(CartPole(2), episodes), agent.theta


class Action(enum.Enum):
    STICK = 0
    HIT = 1


def draw_card():
    return min(random.randint(1, 13), 10)


def hand_value(cards):
    total = sum(cards)
    return total + 10 if 1 in cards and total <= 11 else total


@accelerate
def blackjack_control(episodes, epsilon=0.2):
    totals, visits = defaultdict(int), defaultdict(int)
    for _ in range(episodes):
        player, dealer, seen = [draw_card(), draw_card()], [draw_card()], []
        while hand_value(player) <= 21:
            state = (hand_value(player), dealer[0])
            if random.random() < epsilon:
                action = random.choice(list(Action))
            else:
                action = max(Action, key=lambda a, s=state: totals[s, a] / (visits[s, a] or 1))
            seen.append((state, action))
            if action is Action.STICK:
                break
            player.append(draw_card())
        while hand_value(dealer) < 17:
            dealer.append(draw_card())
        mine, theirs = hand_value(player), hand_value(dealer)
        reward = -1 if mine > 21 else 1 if theirs > 21 else (mine > theirs) - (mine < theirs)
        for key in seen:
            totals[key] += reward
            visits[key] += 1
    return {f"{s[0]} v {s[1]}: {a.name}": totals[s, a] / n for (s, a), n in visits.items() if n}


@program(20, 4000)
def blackjack_monte_carlo(episodes):
    random.seed(3)
    return blackjack_control(episodes)


class ReplayAgent:
    def __init__(self, capacity=500, batch=32):
        self.memory, self.batch = deque(maxlen=capacity), batch
        self.weights = np.random.normal(0, 0.1, (4, 2))
        self.target, self.epsilon, self.updates = self.weights.copy(), 1.0, 0

    @accelerate
    def act(self, state):
        if random.random() < self.epsilon:
            return random.randrange(2)
        return int((state @ self.weights).argmax())

    @accelerate
    def observe(self, *transition):
        self.memory.append(Transition(*transition))
        if len(self.memory) < self.batch:
            return
        states, actions, rewards, following, done = map(
            np.array, zip(*random.sample(self.memory, self.batch), strict=True)
        )
        wanted = rewards + 0.9 * (following @ self.target).max(axis=1) * ~done
        errors = np.zeros((self.batch, 2))
        rows = np.arange(self.batch)
        errors[rows, actions] = wanted - (states @ self.weights)[rows, actions]
        self.weights += 0.01 * states.T @ errors / self.batch
        self.epsilon = max(0.1, self.epsilon * 0.995)
        self.updates += 1
        if self.updates % 100 == 0:
            self.target = self.weights.copy()
            logger.info("copied the target network, epsilon %.2f", self.epsilon)


@program(45, 800)
def experience_replay(steps):
    random.seed(4)
    np.random.seed(4)
    env, agent = CartPole(4), ReplayAgent()
    state = env.reset()
    for _ in range(steps):
        action = agent.act(state)
        following, reward, done = env.step(action)
        agent.observe(state, action, reward, following, done)
        state = env.reset() if done else following
    return agent.weights, agent.epsilon
