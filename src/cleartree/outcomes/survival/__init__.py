"""A time that may have ended in an event, or been cut short. It is grown as a rate."""
