"""Probes: what to ask a model, and what its replies show."""
