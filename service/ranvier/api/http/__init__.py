"""HTTP's conventions: calls, routes, statuses, keys and CORS."""
