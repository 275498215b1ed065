"""Tests of the oracles: a quick one before a task is run, and a thorough one on request."""

from matrix.check.vetting import Vetting, vet

__all__ = ["Vetting", "vet"]
