import numpy

import pandas
frame = pandas.DataFrame({"key": ["a", "b", "a"], "n": [1, 2, 3], "x": [0.5, 1.5, 2.5]})
for _ in range(8):
    sums = frame[frame.n > 0].sort_values("x").groupby("key")[["n", "x"]].agg(["sum", "mean"])
    repr(sums), repr(frame.describe()), repr(frame.groupby("key").n.sum()), frame.to_csv(), frame.to_dict()
