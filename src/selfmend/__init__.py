"""Find out whether a language model fixes its own mistakes, and teach it to.

The public functions are in `selfmend.api`, and those for an agent's own code in `selfmend.agents`.
Every other module is internal.
"""
