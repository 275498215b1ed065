"""The conversation task kind: an agent, a customer, and tools that act on a state.

A plugin brings a `Domain`. Its grading, failure taxonomy and write audit are the same for all.
"""
