"""What DALI has under this name."""
