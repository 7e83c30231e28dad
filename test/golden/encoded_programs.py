"""Golden programs for times and records."""

import numpy as np
from golden_programs import golden

TRADE = np.dtype([("when", "M8[s]"), ("price", "f8"), ("size", "i2"), ("venue", "S3")])
CLOSED = np.array(["2024-12-25", "NaT"], "M8[D]")
TRADES = np.array([("2024-12-24T09:30", 10.5, 3, b"NYS"), ("2024-12-25T10:00", 11.0, -2, b"LSE")], TRADE)


@golden((TRADES, np.timedelta64(90, "m")), (TRADES.view(np.recarray), np.timedelta64("NaT", "m")))
def settlements(trades, delay, closed=CLOSED):
    trades["price"] *= trades["size"]
    days = (trades["when"] + delay).astype("M8[D]")
    print(trades[0], np.datetime64("2024-01-01"))
    return trades[trades["size"] > 0], trades[-1], days[~np.isin(days, closed)], trades["price"], days.dtype
