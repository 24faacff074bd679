"""k8s_deschedule: a rebalancing, its result, and advice on the options that would do more."""
