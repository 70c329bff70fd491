"""The compiled halves of a task's dynamics and state index."""
