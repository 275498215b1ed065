"""An optional judge model's opinion of finished work. It never changes a verdict."""

from matrix.review.judge import review as review
