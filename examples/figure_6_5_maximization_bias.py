"""Sutton and Barto, figure 6.5: the largest of some noisy values is too large, and double learning cures that."""

from pictures import panels, save

import tabrl


def run():
    """The share of runs that go left in each episode. Only those episodes take two steps."""
    shares = {}
    for rule in (tabrl.QLearning, tabrl.DoubleQLearning):
        result = tabrl.train(
            "maximization_bias", rule(alpha=0.1, epsilon=0.1), gamma=1, episodes=300, runs=10_000, seed=0
        )
        shares[rule.__name__] = (result.lengths == 2).mean(axis=0)
    return shares


def draw(shares):
    ax = panels()
    for name, share in shares.items():
        ax.plot(range(1, len(share) + 1), share, label=name)
    ax.axhline(0.05, color="black", linestyle=":", label="the best with ε = 0.1")
    ax.set(xlabel="episode", ylabel="share that go left", ylim=(0, 1), title="maximization_bias")
    ax.legend()
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
