"""Statistical tools that know nothing of policies: a test of association, and empirical likelihood."""
