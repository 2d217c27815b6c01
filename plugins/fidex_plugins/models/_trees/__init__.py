"""What the adapters of tree libraries share."""
