"""Reading a request's tools, its choice and its body."""
