"""The recipes that teach from a model's own replies, with no markup: `balanced` and `self-correct`."""
