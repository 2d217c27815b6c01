"""Rules in other formats."""
