"""How well rules hold, and the results of challenging them."""
