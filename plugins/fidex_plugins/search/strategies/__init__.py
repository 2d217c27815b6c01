"""The searches for rules, and the choice among those found."""
