"""A count of events over an exposure, such as claims among policy holders."""
