"""One HTML page and one terminal table for any run."""
