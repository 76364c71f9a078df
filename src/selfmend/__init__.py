"""Find out whether a language model fixes its own mistakes, and teach it to.

The public functions are in `selfmend.api`. Every other module is internal.
"""
