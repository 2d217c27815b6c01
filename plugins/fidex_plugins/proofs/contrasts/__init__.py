"""The fewest, then the smallest, changes that get a row another answer."""
