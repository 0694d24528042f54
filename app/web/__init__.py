"""What surrounds every route: who may ask, how much and how often, and what is recorded."""
