"""Scenes, robots and scenarios, for demos, tests and benchmarks. The product imports nothing from here."""
