"""Gymnasium's environments and spaces as tasks."""
