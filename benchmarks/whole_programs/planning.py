"""Search and planning."""

import functools
import heapq
import itertools
import logging
import math
import random
import time

import numpy as np

from whole_programs.marks import accelerate, program

logger = logging.getLogger(__name__)
MOVES = [(0, 1), (1, 0), (0, -1), (-1, 0)]


def neighbours(cost, cell):
    for dr, dc in MOVES:
        r, c = cell[0] + dr, cell[1] + dc
        if 0 <= r < cost.shape[0] and 0 <= c < cost.shape[1] and cost[r, c] > 0:
            yield r, c


@accelerate
def a_star(cost, start, goal):
    frontier, came_from, so_far = [(0, start)], {start: None}, {start: 0}
    while frontier:
        _, cell = heapq.heappop(frontier)
        if cell == goal:
            path = []
            while cell is not None:
                path.append(cell)
                cell = came_from[cell]
            logger.info("found a path after visiting %d cells", len(so_far))
            return path[::-1], so_far[goal]
        for other in neighbours(cost, cell):
            new = so_far[cell] + int(cost[other])
            if new < so_far.get(other, math.inf):
                so_far[other], came_from[other] = new, cell
                heapq.heappush(frontier, (new + abs(goal[0] - other[0]) + abs(goal[1] - other[1]), other))
    raise ValueError(f"no path from {start} to {goal}")


@program(10, 120)
def a_star_terrain(side):
    cost = np.random.default_rng(0).integers(0, 9, (side, side))
    cost[:2, :2] = cost[-2:, -2:] = 1
    return a_star(cost, (0, 0), (side - 1, side - 1))


class RandomTree:
    class Vertex:
        def __init__(self, x, y, parent=None):
            self.x, self.y, self.parent = x, y, parent

    def __init__(self, obstacles, reach=0.4, animate=False):
        self.obstacles, self.reach, self.animate = obstacles, reach, animate
        self.vertices = [self.Vertex(0.0, 0.0)]

    def is_free(self, vertex):
        return all(math.hypot(vertex.x - x, vertex.y - y) > radius for x, y, radius in self.obstacles)

    def draw(self):
        import matplotlib.pyplot as plt

        plt.clf()
        plt.plot([v.x for v in self.vertices], [v.y for v in self.vertices], ".")
        plt.pause(0.01)

    @accelerate
    def plan(self, goal, iterations):
        for i in range(iterations):
            x, y = goal if random.random() < 0.05 else (random.uniform(-2, 15), random.uniform(-2, 15))
            distances = [(v.x - x) ** 2 + (v.y - y) ** 2 for v in self.vertices]
            nearest = self.vertices[distances.index(min(distances))]
            angle = math.atan2(y - nearest.y, x - nearest.x)
            new = self.Vertex(
                nearest.x + self.reach * math.cos(angle), nearest.y + self.reach * math.sin(angle), nearest
            )
            if self.is_free(new):
                self.vertices.append(new)
            if self.animate and i % 5 == 0:
                self.draw()
            if math.dist((new.x, new.y), goal) < self.reach:
                break
        vertex, path = min(self.vertices, key=lambda v: math.dist((v.x, v.y), goal)), []
        while vertex:
            path.append([vertex.x, vertex.y])
            vertex = vertex.parent
        return path


@program(30, 900)
def rrt_obstacles(iterations):
    random.seed(1)
    return RandomTree([(5, 5, 2), (3, 9, 2), (9, 5, 2), (9, 10, 1.5)], 0.1).plan((13.0, 13.0), iterations)


@accelerate
def value_iteration(reward, gamma=0.9, theta=1e-3, verbose=False):
    rows, cols = reward.shape
    V, policy = np.zeros((rows, cols)), np.zeros((rows, cols), int)
    started = time.perf_counter()
    for sweep in itertools.count(1):
        delta = 0.0
        for r in range(rows):
            for c in range(cols):
                values = []
                for dr, dc in MOVES:
                    nr, nc = min(max(r + dr, 0), rows - 1), min(max(c + dc, 0), cols - 1)
                    values.append(reward[nr, nc] + gamma * (0.8 * V[nr, nc] + 0.2 * V[r, c]))
                best = max(values)
                delta = max(delta, abs(best - V[r, c]))
                V[r, c], policy[r, c] = best, values.index(best)
        logger.debug("sweep %d, delta %g, %.2f s", sweep, delta, time.perf_counter() - started)
        if delta < theta:
            break
    if verbose:
        for row in policy:
            print(" ".join(">v<^"[action] for action in row))
    return V, sweep


@program(4, 16)
def gridworld_values(side):
    return value_iteration(np.random.default_rng(2).normal(size=(side, side)), verbose=True)


@accelerate
def shortest_tour(points):
    distance = np.linalg.norm(points[:, None] - points, axis=-1)
    n = len(points)

    @functools.lru_cache(maxsize=1 << 16)
    def finish(city, visited):
        if visited == (1 << n) - 1:
            return distance[city, 0]
        return min(distance[city, k] + finish(k, visited | 1 << k) for k in range(n) if not visited >> k & 1)

    length = finish(0, 1)
    print(f"{finish.cache_info().currsize} states, length {length:.3f}")
    return length


@program(5, 13)
def held_karp(cities):
    return shortest_tour(np.random.default_rng(3).random((cities, 2)))


class DynamicWindow:
    speeds, turns = np.linspace(0.1, 1.0, 5), np.linspace(-0.9, 1.0, 9)

    def __init__(self, obstacles, **weights):
        self.obstacles, self.weights = obstacles, {"goal": 1.0, "clearance": 0.3, **weights}

    def roll_out(self, pose, v, w, steps=10, dt=0.2):
        trajectory = [pose]
        for _ in range(steps):
            x, y, heading = trajectory[-1]
            trajectory.append(
                (x + v * math.cos(heading) * dt, y + v * math.sin(heading) * dt, heading + w * dt)
            )
        return np.array(trajectory)

    @accelerate
    def control(self, pose, goal):
        best_cost, best = float("inf"), None
        for v, w in itertools.product(self.speeds, self.turns):
            trajectory = self.roll_out(pose, v, w)
            gaps = np.hypot(*(trajectory[:, None, :2] - self.obstacles).transpose(2, 0, 1))
            cost = self.weights["goal"] * np.linalg.norm(trajectory[-1, :2] - goal)
            cost += self.weights["clearance"] / gaps.min()
            if cost < best_cost:
                best_cost, best = cost, trajectory
        logger.debug(f"pose {pose}: cost {best_cost:.2f}")
        return tuple(best[1])


@program(2, 40)
def dynamic_window(steps):
    planner = DynamicWindow(np.random.default_rng(4).uniform(1, 9, (15, 2)), clearance=0.5)
    poses = [(0.0, 0.0, 0.3)]
    for _ in range(steps):
        poses.append(planner.control(poses[-1], np.array([10.0, 9.0])))
    return np.array(poses)
