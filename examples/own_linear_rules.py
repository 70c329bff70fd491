"""Three of the textbook's rules, written as any user would write them. Each works with a table or with `features=`."""

import tabrl


class QSigma(tabrl.TargetRule):
    """Q(σ) (7.6): Sarsa at σ = 1, and Expected Sarsa or tree backup at σ = 0. It also takes `n` or `lam`."""

    sigma: float = 0.5
    needs_next_action = True

    def bootstrap(self, step):
        expected = self.policy.expected(step.next_state)
        if step.next_pair < 0:  # the episode was cut, so no action follows
            return expected
        return self.sigma * self.values.value(step.next_pair) + (1 - self.sigma) * expected

    def trace_coefficient(self, state, pair, ratio):
        return self.sigma + (1 - self.sigma) * self.policy.pi(state, pair)


class OwnTDC(tabrl.UpdateRule):
    """TD(0) with gradient correction (11.7)."""

    learns = "v"
    second_alpha: float = 0.05
    v = tabrl.per("weight")

    def update(self, step):
        error = step.reward + step.discount * self.target.next_value(step) - self.values.value(step.state)
        expected_error = self.values.dot(self.v, step.state)
        size = self.step_size(step.state, step.state) * step.ratio
        self.values.add(step.state, step.state, size * error)
        if not step.terminated:
            self.values.add(step.next_state, step.next_state, -size * step.discount * expected_error)
        self.values.add_to(self.v, step.state, self.second_alpha * step.ratio * (error - expected_error))


class OwnReinforce(tabrl.UpdateRule):
    """REINFORCE (13.3). A cut episode counts as one that ended."""

    learns = "policy"

    def update_episode(self, length):
        remaining = 0.0  # γᵗ Gₜ: the discounted rewards from t on
        discount = 1.0
        for t in range(length):
            remaining += discount * self.step_at(t).reward
            discount *= self.step_at(t).discount
        discount = 1.0
        for t in range(length):
            step = self.step_at(t)
            alpha = self.step_size(step.state, self.target.entry(step))
            self.add_log_gradient(step.state, step.pair, alpha * remaining)
            remaining -= discount * step.reward
            discount *= step.discount


if __name__ == "__main__":
    rules = tabrl.grid(QSigma(alpha=0.1, epsilon=0.1, n=4), sigma=[0, 0.5, 1])
    print(tabrl.sweep("windy_gridworld", rules, gamma=1, episodes=200, runs=100, seed=0))
