"""A log prepared for estimation: its episodes, its logging policy and the importance weights."""
