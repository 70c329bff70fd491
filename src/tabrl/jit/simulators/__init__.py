"""Turns a user's simulator into the one C function that the loop calls."""
