"""The moves of one rebalancing or drain, from the listing to the clean-up, and what its result says of them."""
