"""Safe policy improvement: fit a policy, then test it against the logging policy."""
