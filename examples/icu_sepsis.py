"""ICU-Sepsis (Choudhary, Gupta and Thomas, 2024): 716 states, 25 treatments, and a reward of 1 for survival.

The table comes with the MIT-licensed package: pip install --no-deps icu-sepsis
"""

from importlib.metadata import distribution

import numpy as np

import tabrl


def load():
    # Importing the package would need the old `gym`, so only its file is read.
    with np.load(distribution("icu-sepsis").locate_file("icu_sepsis/envs/assets/dynamics.npz")) as table:
        return tabrl.MDP.from_arrays(table["tx_mat"], table["r_mat"], table["d_0"], [713, 714, 715], name="ICU-Sepsis")


if __name__ == "__main__":
    task = load()
    results = [tabrl.train(task, gamma=1, seed=seed) for seed in range(2)]
    values = [tabrl.solve(task, policy=result).start_value for result in results]
    print(f"exact value over 2 seeds: mean {np.mean(values):.4f}, from {min(values):.4f} to {max(values):.4f}")
    print(f"slowest seed: {max(result.seconds for result in results):.1f} s")
    print(f"uniform {tabrl.solve(task, gamma=1, policy='uniform').start_value:.6f}")
    print(f"optimum {tabrl.solve(task, gamma=1).start_value:.6f}")
