"""Preregistered experiments: their files, registrations, probes, shared arms and verdicts."""
