"""The effect of a randomised treatment on an amount or on one of two classes."""
