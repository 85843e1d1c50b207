"""The checker against a brute-force search, on generated schedules."""
