"""Text, pictures and the report."""
