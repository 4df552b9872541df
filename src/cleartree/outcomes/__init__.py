"""The kinds of outcome. Code elsewhere asks `outcome_of(target)` for what it needs, never which it has."""
