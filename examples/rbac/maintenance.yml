---
# Lets the account of rebalancer.yml run the role maintenance with surge: false.
# optional/surge.yml includes this right.
# k8s_drain alone does not need it.
# A kubelet renews its node's Lease every few seconds, which shows that the node is alive, or back after a reboot.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: evenkeel-maintenance
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: evenkeel-maintenance
  namespace: kube-node-lease
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: evenkeel-maintenance
subjects:
  - kind: ServiceAccount
    name: evenkeel-rebalancer
    namespace: kube-system
