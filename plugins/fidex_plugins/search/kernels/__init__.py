"""The compiled loops that the strategies are made of."""
