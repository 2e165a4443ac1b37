"""Medoid clustering for retrieval: the second paper's task 3."""
