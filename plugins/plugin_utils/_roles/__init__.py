"""What the roles need besides modules: their variables, saved plans, and what they publish."""
