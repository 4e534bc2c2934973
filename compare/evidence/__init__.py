"""What the diagnostics look at. `records.py` declares it, and each other file measures a part."""
