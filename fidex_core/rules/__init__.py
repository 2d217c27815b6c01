"""Conditions, rules and rule sets: matching, printing and storing them."""
