"""What the textbook examples share: a row of panels, and where to save it."""

import sys
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

import tabrl


def panels(columns=1, rows=1, width=6.5, height=4.4):
    matplotlib.style.use(tabrl.plots.STYLE)
    return Figure(figsize=(width * columns, height * rows)).subplots(rows, columns)


def save(ax, script):
    """As a PNG named after the script: here, or in the folder named on the command line."""
    path = Path(*sys.argv[1:2]) / f"{Path(script).stem}.png"
    tabrl.plots.save(ax, path)
    print("Saved", path)
