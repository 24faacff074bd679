"""k8s_node_utilization: how full and how even the nodes are, and why pods are Pending."""
