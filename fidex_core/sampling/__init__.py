"""New rows to put to the model, made from the reference rows."""
