"""Instance selection: the second paper's task 2."""
