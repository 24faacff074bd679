"""Where the API serves each kind that we read or write."""

from __future__ import annotations

from .client import Resource

RESOURCES = {
    resource.kind: resource
    for resource in (
        Resource("Node", "v1", "nodes"),
        Resource("Pod", "v1", "pods"),
        Resource("Namespace", "v1", "namespaces"),
        Resource("Service", "v1", "services"),
        Resource("ReplicationController", "v1", "replicationcontrollers"),
        Resource("PersistentVolumeClaim", "v1", "persistentvolumeclaims"),
        Resource("PersistentVolume", "v1", "persistentvolumes"),
        Resource("LimitRange", "v1", "limitranges"),
        Resource("ResourceQuota", "v1", "resourcequotas"),
        Resource("ConfigMap", "v1", "configmaps"),
        Resource("Secret", "v1", "secrets"),
        Resource("Event", "v1", "events"),
        Resource("Deployment", "apps/v1", "deployments"),
        Resource("ReplicaSet", "apps/v1", "replicasets"),
        Resource("StatefulSet", "apps/v1", "statefulsets"),
        Resource("DaemonSet", "apps/v1", "daemonsets"),
        Resource("Job", "batch/v1", "jobs"),
        Resource("CronJob", "batch/v1", "cronjobs"),
        Resource("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets"),
        Resource("NetworkPolicy", "networking.k8s.io/v1", "networkpolicies"),
        Resource("CSINode", "storage.k8s.io/v1", "csinodes"),
        Resource("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses"),
        Resource("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers"),
        Resource("Lease", "coordination.k8s.io/v1", "leases"),
        Resource("SelfSubjectReview", "authentication.k8s.io/v1", "selfsubjectreviews"),
        Resource("NodeMetrics", "metrics.k8s.io/v1beta1", "nodes"),
        Resource("PodMetrics", "metrics.k8s.io/v1beta1", "pods"),
    )
}
