"""Works out the requests and limits that suit a workload. The audit shows them, and rightsize applies them."""
