"""The tasks on the rows of a table."""
