"""Health, metrics, descriptions, administration and the pages."""
