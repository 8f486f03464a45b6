"""What a format may say about itself, and the checks on what it says."""
