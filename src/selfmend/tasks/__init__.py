"""Problems: generated from a seed or read from a file, with errors to plant and judges for steps."""
