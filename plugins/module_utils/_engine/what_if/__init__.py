"""What would the cluster do if nodes failed or joined, or workloads were scaled?"""
