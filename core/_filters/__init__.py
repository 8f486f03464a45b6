"""What a request does to an output's events, whoever has parsed them."""
