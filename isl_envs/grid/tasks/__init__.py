"""Collect, Deliver and Lift: each is a rule kernel and its settings, over one board."""
