"""Whole jobs, each joining the layers below it into one run folder."""
