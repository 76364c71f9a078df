"""The run folder: settings, stored replies and results."""
