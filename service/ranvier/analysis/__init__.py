"""What a graph's operators show about it: whether rows stay apart, and whether shapes alone set its cost."""
