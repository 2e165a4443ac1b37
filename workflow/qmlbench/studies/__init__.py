"""The five studies, each in one package with the same file names, and what they share."""
