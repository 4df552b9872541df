"""The scores of predicted classes and risks."""
