"""What comes back, and its file."""
