"""What any reader returns, as the columns, types, categories and classes of the model."""
