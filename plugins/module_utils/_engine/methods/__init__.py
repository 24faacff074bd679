"""The ways off a node. Each file has a Method, which the planner asks, and the tracker that carries its moves out."""
