"""`Log`, and the readers that make one."""
