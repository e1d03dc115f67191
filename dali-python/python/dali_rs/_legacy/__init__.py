"""What only programs that were written for DALI need: its old spellings, and what it has that we leave out."""
