"""Moved to configuration/sentence_ends.py."""

from ..configuration.sentence_ends import END_MARKS as END_MARKS
