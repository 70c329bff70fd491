"""Dynamic programming on a transition table."""
