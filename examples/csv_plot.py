"""Sends a CSV file to a sandbox, and gets a plot of its numeric columns back.

    python examples/csv_plot.py examples/rainfall.csv plot.png

Only the sandbox needs pandas and matplotlib.
"""

import sys
from pathlib import Path

import sandq

PROGRAM = """
import matplotlib.pyplot as plt
import pandas as pd

table = pd.read_csv("data.csv", index_col=0)
print(table.describe().round(1))
table.plot(marker="o")
plt.savefig("plot.png")
"""


def main(table: str, plot: str) -> None:
    client = sandq.Client()
    execution = client.run(PROGRAM, files={"data.csv": Path(table)})
    if not execution.ok:
        sys.exit(client.render(execution))
    client.download(execution.file("plot.png"), plot)
    print(execution.stdout, end="")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
