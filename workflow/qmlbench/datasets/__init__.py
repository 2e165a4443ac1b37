"""Sources, readers, splits, preprocessing and text embedding."""
