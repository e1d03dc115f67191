"""What other tools import from DALI."""
