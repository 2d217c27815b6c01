"""The search for a local rule that holds on rows moved into it."""
