"""Opening streams and reading whole outputs, for one loaded parser."""
