"""Times the textbook examples, from the first call to the saved picture, once their kernels are compiled.

Run it on a quiet machine:  python benchmarks/textbook.py [--pictures docs/pictures]
"""

import argparse
import importlib
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import tabrl

EXAMPLES = Path(__file__).parent.parent / "examples"
APART = "figure_6_3_step_sizes"  # its asymptotic curves
WITH_FEATURES = ("figure_9_", "figure_10_", "figure_11_", "figure_12_11", "figure_13_")
# A first pass compiles. Where an example is long, a short version of it compiles the same kernels.
SHORT = {"figure_5_2_blackjack_policy": {"episodes": 10}, "figure_5_4_infinite_variance": {"episodes": 10}}
SHORT[APART] = {"runs": 2}


def textbook_examples():
    names = [path.stem for pattern in ("figure_*.py", "example_*.py", "easy21.py") for path in EXAMPLES.glob(pattern)]
    return sorted(names, key=lambda name: (name == "easy21", [int(number) for number in re.findall(r"\d+", name)]))


def shrink(path):
    """A palette makes the gallery's files a third of the size."""
    from PIL import Image

    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def time_examples(names, folder):
    total = with_features = 0.0
    print("| Example | Seconds |\n|---|---|")
    for name in names:
        example, path = importlib.import_module(name), Path(folder) / f"{name}.png"
        example.draw(example.run(**SHORT.get(name, {})))
        began = time.perf_counter()
        found = example.run()
        path.unlink(missing_ok=True)  # a shrunk picture has lost the mark by which tabrl knows its own
        tabrl.plots.save(example.draw(found), path)
        total += (seconds := time.perf_counter() - began)
        with_features += seconds if name.startswith(WITH_FEATURES) else 0
        print(f"| {name} | {seconds:.1f} |", flush=True)
        if name == APART:
            interim = found
        shrink(path)
    print(f"| **With tables** | **{total - with_features:.1f}** |\n| **With features** | **{with_features:.1f}** |")
    if APART in names:
        example, path, began = importlib.import_module(APART), Path(folder) / f"{APART}.png", time.perf_counter()
        path.unlink()
        tabrl.plots.save(example.draw(interim, example.run_asymptotic()), path)
        print(f"| {APART}, asymptotic curves | {time.perf_counter() - began:.1f} |")
        shrink(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the examples to run; default: all")
    parser.add_argument("--pictures", help="keep the pictures in this folder")
    arguments = parser.parse_args()
    sys.path.insert(0, os.fspath(EXAMPLES))
    with tempfile.TemporaryDirectory() as scratch:
        time_examples(arguments.names or textbook_examples(), arguments.pictures or scratch)


if __name__ == "__main__":
    main()
