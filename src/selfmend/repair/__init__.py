"""Run-time policies, which try to mend a reply without training the model and without the gold answer."""
