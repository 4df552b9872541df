"""The kinds of outcome. Code elsewhere asks `task_of(target)` for what it needs, never which task it has."""
