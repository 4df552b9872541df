"""Deciding what the columns are: their types, their roles, and which of them leak the target."""
