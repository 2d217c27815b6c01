"""Users' rows: their schema, their encoding as numbers, and the way back."""
