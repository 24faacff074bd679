"""k8s_drain: the check whether nodes can be emptied, and the run that empties them."""
