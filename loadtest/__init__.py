"""The benchmark, its peers, the Locust scenarios and the operational drills."""
