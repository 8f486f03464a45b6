"""Reading a request's tools and its choice, and the types that their schemas allow."""
