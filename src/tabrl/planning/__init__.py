"""From counted outcomes to a policy, its values, and how far from the best it may be."""
