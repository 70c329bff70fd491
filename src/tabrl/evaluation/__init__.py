"""What a policy earns on a task: exactly from a known table, or by rollouts."""
