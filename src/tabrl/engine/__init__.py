"""From a request to a job, its runs and their diagnostics."""
