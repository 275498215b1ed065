"""Billing for metered services."""
