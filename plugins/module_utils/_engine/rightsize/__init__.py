"""k8s_rightsize: it checks patches, writes them to files, or applies them and follows their rollouts."""
