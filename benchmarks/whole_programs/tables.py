"""Tables, records and text around numeric loops."""

import csv
import json
import logging
import math
import re
import tempfile
import warnings
from collections import Counter, defaultdict
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from whole_programs.marks import accelerate, program

logger = logging.getLogger(__name__)


@accelerate
def backtest(prices, fast=10, slow=40, fee=0.001, stop=0.03):
    frame = prices.to_frame("close").ffill()
    frame["fast"] = frame["close"].rolling(fast).mean()
    frame["slow"] = frame["close"].ewm(span=slow).mean()
    frame = frame.dropna()
    close, rising = frame["close"].to_numpy(), (frame["fast"] > frame["slow"]).to_numpy()
    cash, shares, top, trades = 1000.0, 0.0, 0.0, 0
    equity = np.empty(len(close))
    for i in range(len(close)):
        top = max(top, close[i])
        if shares == 0 and rising[i] and not rising[i - 1]:
            shares, cash, top = cash * (1 - fee) / close[i], 0.0, close[i]
            trades += 1
        elif shares > 0 and (not rising[i] or close[i] < top * (1 - stop)):
            shares, cash = 0.0, shares * close[i] * (1 - fee)
            logger.debug("sold on %s at %.2f", frame.index[i], close[i])
        equity[i] = cash + shares * close[i]
    monthly = pd.Series(equity, frame.index).resample("MS").last().pct_change().dropna()
    return equity, monthly.to_numpy(), trades


@program(1500, 60000)
def trading_backtest(hours):
    steps = np.random.default_rng(0).normal(0, 0.004, hours)
    prices = pd.Series(100 * np.exp(steps.cumsum()), pd.date_range("2020-01-01", periods=hours, freq="h"))
    prices.iloc[50::211] = np.nan
    return backtest(prices)


class Recommender:
    def __init__(self, factors=8, lr=0.02, penalty=0.05, verbose=1):
        self.factors, self.lr, self.penalty, self.verbose = factors, lr, penalty, verbose

    @accelerate
    def fit(self, ratings, epochs):
        ratings = ratings.drop_duplicates(["user", "item"])
        users, self.user_names = pd.factorize(ratings["user"])
        items, self.item_names = pd.factorize(ratings["item"])
        stars, rng = ratings["stars"].to_numpy(float), np.random.default_rng(0)
        self.mean = stars.mean()
        self.P = rng.normal(0, 0.1, (len(self.user_names), self.factors))
        self.Q = rng.normal(0, 0.1, (len(self.item_names), self.factors))
        for epoch in range(epochs):
            squared = 0.0
            for k in rng.permutation(len(stars)):
                u, i = users[k], items[k]
                error = stars[k] - self.mean - self.P[u] @ self.Q[i]
                self.P[u] += self.lr * (error * self.Q[i] - self.penalty * self.P[u])
                self.Q[i] += self.lr * (error * self.P[u] - self.penalty * self.Q[i])
                squared += error**2
            if self.verbose:
                print(f"[{epoch + 1}/{epochs}] rmse={math.sqrt(squared / len(stars)):.4f}")
        return self

    def predict(self, user, item):
        return self.mean + self.P[self.user_names.get_loc(user)] @ self.Q[self.item_names.get_loc(item)]


@program(100, 2500)
def matrix_factorisation(n):
    rng = np.random.default_rng(1)
    columns = {"user": [f"u{k}" for k in rng.integers(80, size=n)], "item": rng.integers(100, 200, n)}
    model = Recommender().fit(pd.DataFrame({**columns, "stars": rng.integers(1, 6, n)}), 5)
    return model.P, model.predict(columns["user"][0], columns["item"][0])


@accelerate
def station_anomalies(readings, period=12):
    data = np.ma.masked_values(readings, -999.0)
    for _ in range(3):
        data = np.ma.masked_where(np.abs(data - data.mean(axis=0)) > 3.5 * data.std(axis=0), data)
    seasons = data.reshape(-1, period, data.shape[1])
    anomalies = (seasons - seasons.mean(axis=0)).reshape(data.shape)
    trends = np.full(data.shape[1], np.nan)
    for station in range(data.shape[1]):
        column = anomalies[:, station]
        if column.count() < len(column) / 2:
            warnings.warn(f"station {station} has too few readings", stacklevel=1)
            continue
        months = np.flatnonzero(~np.ma.getmaskarray(column))
        trends[station] = np.polyfit(months, column.compressed(), 1)[0] * period
    return anomalies.mean(axis=1), trends


@program(5, 300)
def masked_climate(stations):
    rng, months = np.random.default_rng(2), np.arange(480)[:, None]
    readings = 8 * np.sin(months * np.pi / 6) + 0.002 * months + rng.normal(size=(480, stations))
    readings[rng.random(readings.shape) < 0.1] = readings[:300, 3] = -999.0
    return station_anomalies(readings)


def edit_distance(one, other):
    table = np.zeros((len(one) + 1, len(other) + 1), dtype=int)
    table[:, 0], table[0] = range(len(one) + 1), range(len(other) + 1)
    for i, a in enumerate(one, 1):
        for j, b in enumerate(other, 1):
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + (a != b))
    return table[-1, -1]


@accelerate
def correct_spelling(text, corpus):
    counts = Counter(re.findall(r"[a-z]+", corpus.lower()))
    corrected, cache = [], {}
    for word in text.split():
        if word not in counts and word not in cache:
            cache[word] = min(
                counts, key=lambda known, word=word: (edit_distance(word, known), -counts[known])
            )
            logger.info("%r -> %r", word, cache[word])
        corrected.append(cache.get(word, word))
    return " ".join(corrected)


@program(4, 90)
def spelling_corrector(words):
    corpus = """The crew rowed steadily against the current, and the coxswain counted every stroke until the
    boathouse appeared beyond the willows. Afterwards they carried the blades inside and argued about breakfast."""
    rng = np.random.default_rng(3)
    typed = [
        word[:2] + rng.choice(list("aeiost")) + word[3:] for word in rng.choice(corpus.lower().split(), words)
    ]
    return correct_spelling(" ".join(typed), corpus)


@accelerate
def summarise_sales(source, destination, smoothing=0.3):
    daily, skipped = defaultdict(lambda: defaultdict(float)), 0
    with open(source, newline="") as file:
        for row in csv.DictReader(file):
            try:
                daily[row["shop"].strip().title()][date.fromisoformat(row["day"])] += float(row["amount"])
            except ValueError as error:
                logger.debug("skipping a row: %s", error)
                skipped += 1
    summary = {}
    for shop, days in sorted(daily.items()):
        amounts = np.array([days[day] for day in sorted(days)])
        level = amounts[0]
        for amount in amounts[1:]:
            level += smoothing * (amount - level)
        summary[shop] = {"forecast": float(level), "best day": max(days, key=days.get).isoformat()}
    destination.write_text(json.dumps(summary, indent=2))
    return skipped


@program(60, 20000)
def sales_report(rows):
    amounts = np.random.default_rng(4).gamma(2, 20, rows).tolist()
    days = [(date(2024, 1, 1) + timedelta(k)).isoformat() for k in range(365)]
    shops = ["north ", "Quay", " high street"]
    lines = [f"{shops[k % 3]},{days[k % 365]},{x if k % 41 else 'n/a'}" for k, x in enumerate(amounts)]
    with tempfile.TemporaryDirectory() as folder:
        source, destination = Path(folder, "sales.csv"), Path(folder, "summary.json")
        source.write_text("\n".join(["shop,day,amount", *lines]))
        return summarise_sales(source, destination), json.loads(destination.read_text())
