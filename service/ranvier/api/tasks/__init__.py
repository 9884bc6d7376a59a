"""The `/v1` task routes."""
