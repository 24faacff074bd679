---
# Rebalances the cluster that it runs in, each night. Its account and rights are in ../rbac/reader.yml and rebalancer.yml.
apiVersion: v1
kind: ConfigMap
metadata:
  name: evenkeel-rebalance
  namespace: kube-system
data:
  variables.yml: |
    rebalance_fail_on: [held]
    # The address may hold a password, so it comes from a Secret. Without that, nothing is pushed.
    evenkeel_pushgateway: "{{ lookup('ansible.builtin.env', 'PUSHGATEWAY_URL') }}"
    # evenkeel_cluster_name: production
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: evenkeel-rebalance
  namespace: kube-system
spec:
  schedule: 30 2 * * *
  timeZone: Etc/UTC
  # A night that was missed is not made up for by day.
  startingDeadlineSeconds: 1800
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 7
  jobTemplate:
    spec:
      # A run that has failed is for somebody to look at, and not to repeat.
      backoffLimit: 0
      # Well above rebalance_timeout and rebalance_ready_timeout together, so that a run ends by itself.
      activeDeadlineSeconds: 3600
      template:
        metadata:
          # An autoscaler must not take the node away in the middle of a run.
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
            karpenter.sh/do-not-disrupt: "true"
        spec:
          serviceAccountName: evenkeel-rebalancer
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: rebalance
              image: registry.example.com/evenkeel:2.0.0
              # The entrypoint of the image would try to write to /etc/passwd.
              command: [dumb-init, --]
              args: [ansible-playbook, evenkeel.k8s.rebalance, --extra-vars, "@/etc/evenkeel/variables.yml"]
              workingDir: /tmp
              env:
                # By this the run knows its own pod, which it never moves.
                - name: EVENKEEL_POD_UID
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.uid
                - name: PUSHGATEWAY_URL
                  valueFrom:
                    secretKeyRef: {name: evenkeel-pushgateway, key: url, optional: true}
                - {name: HOME, value: /tmp}
                - {name: ANSIBLE_HOME, value: /tmp/ansible}
                - {name: ANSIBLE_REMOTE_TMP, value: /tmp/ansible/modules}
                - {name: ANSIBLE_LOCALHOST_WARNING, value: "false"}
                - {name: ANSIBLE_INVENTORY_UNPARSED_WARNING, value: "false"}
                - {name: PYTHONUNBUFFERED, value: "1"}
              # Memory grows with the cluster, so there is no limit.
              resources:
                requests: {cpu: 100m, memory: 256Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              volumeMounts:
                - {name: variables, mountPath: /etc/evenkeel, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: variables
              configMap:
                name: evenkeel-rebalance
            - name: tmp
              emptyDir: {}
