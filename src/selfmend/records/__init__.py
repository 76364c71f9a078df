"""Recipes that turn clean examples into correction records."""
