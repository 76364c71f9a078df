"""Why a model caves or misses its own errors: the tuned lens, prompt attribution and the role direction."""
