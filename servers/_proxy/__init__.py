"""`callsift proxy`: the repairer, in front of one server that speaks OpenAI's API."""
