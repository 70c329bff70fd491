"""Layouts, policies, checks, errors and statistics: what every layer uses."""
