"""A request's tools, and the types that their schemas allow."""
