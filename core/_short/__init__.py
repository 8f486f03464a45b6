"""Reading short, plain calls with one match each, while the engine sleeps."""
