---
ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: >-
        The first release. It has the modules ``k8s_deschedule``, ``k8s_node_utilization`` and ``k8s_qos_audit``, and
        the roles ``rebalance``, ``audit``, ``metrics_server`` and ``descheduler``.
    release_date: '2026-12-25'
  1.1.0:
    changes:
      release_summary: >-
        Single replicas can now move with no downtime, and the default policy evens out everyday clusters. New modules
        drain nodes, answer what-if questions and correct requests. Every option, variable and return value of 1.0.0
        is still there, and its saved plans still work. Read "Breaking Changes" before you upgrade a scheduled
        job.
      major_changes:
        - >-
          Surge. With ``surge: true`` or ``rebalance_surge``, a Deployment's new pod starts first, and the old one is
          evicted only when the new one is available. A single replica then moves with no downtime. If the new pod
          fails, the old one stays.
        - >-
          Draining. ``k8s_drain`` empties nodes without an outage. If a pod cannot leave, it says so before it cordons
          anything. The role and playbook ``maintenance`` use it to patch nodes in batches, and resume after a failure.
        - >-
          Capacity planning. ``k8s_simulate`` tells whether a cluster survives the loss of a node or a zone, whether
          more replicas fit, which nodes can go, and why a pod is Pending.
        - >-
          Right-sizing. The role and playbook ``rightsize`` suggest requests and limits from Prometheus.
          ``k8s_rightsize`` writes them as patch files, or applies them one workload at a time and undoes any that fails.
        - >-
          A failure no longer repeats. When a replacement fails to start, later runs leave its workload, namespace or
          node alone until the cause has gone. ``holds`` lists each, with the command that lifts it.
        - >-
          A run prints a line as each move starts and ends. A slow pod no longer holds up the others, since the next
          move starts as soon as a slot is free.
      breaking_changes:
        - >-
          k8s_deschedule - the default policy has a band with two sides. It fills nodes that are more than 10 points
          below their pool as well as relieving those above, for cpu and for memory separately, so it moves more pods
          than before. A policy that you give keeps its meaning.
        - >-
          k8s_deschedule - the default policy also moves a pod whose only local storage is an emptyDir in memory, or
          whose ``safe-to-evict`` annotations give its storage up, as cluster-autoscaler does.
        - >-
          k8s_deschedule - the first move in a namespace, and the first onto a node, goes alone until its replacement is
          available. A healthy run takes about one pod's start longer.
        - >-
          k8s_deschedule - a move ends only when its replacement has been Ready for the workload's ``minReadySeconds``.
          A replacement that crashes later in the run fails the task.
        - >-
          k8s_deschedule - some pods that moved now stay. Workloads behind one Service count together, a sibling on a
          cordoned or failing node or one that keeps crashing does not count as keeping a workload up, and an unready
          pod is free to evict only after 3 minutes.
        - >-
          k8s_deschedule - a pod that is a Service's only endpoint, such as a database's primary, stays with the reason
          ``only endpoint``, however many replicas its workload has. It moves only with ``allow_downtime``.
        - >-
          k8s_deschedule - a pod stays as ``replacement refused`` if admission or a quota would refuse its new pod. It
          stays as ``cannot predict`` if it belongs to a gang, or has a field that our model of the scheduler lacks.
        - >-
          k8s_deschedule - with ``allow_downtime``, moves that have downtime go one at a time. A Job counts as started
          once any of its containers has, init containers included.
        - >-
          k8s_deschedule - under ``approved_plan``, a move that would have downtime stays as ``not approved`` if the
          plan showed none for its workload.
        - >-
          k8s_deschedule - pods of GKE's ``optimize-utilization`` scheduler now move, by a profile that we infer and
          warn of. They all stayed.
        - >-
          k8s_deschedule - if a replacement preempts another pod, the run stops with ``stopped: preempted`` and the task
          fails. Playbooks that list the values of ``summary.stopped`` need this new one.
        - >-
          k8s_deschedule - real use must be over the target in three samples in a row, and Job pods that are less than
          10 minutes old move no other pod.
        - >-
          k8s_deschedule - a run that balances by real use, and that follows another at once, may wait about 7.5 minutes
          for a sample that was taken wholly after the last move. It waited at most 90 seconds.
        - >-
          k8s_deschedule - Helm values get the chart's defaults, as Helm would give them. Values that name only some
          strategies, or none, may therefore run more than before. A warning or a note names what was added.
        - >-
          k8s_deschedule - the flags ``max-pods-to-evict-per-node``, ``node-selector`` and ``evict-local-storage-pods``
          under ``cmdOptions`` in Helm values take effect. They were dropped. A file in which a post-renderer replaces
          the policy is refused, since it holds two.
        - >-
          k8s_deschedule - check mode warns of each right that a real run with the same credentials would lack. A job
          that plans with a read-only account therefore shows warnings, and still succeeds.
        - >-
          k8s_deschedule - an account with the rights of 1.0.0 keeps working, but gets a warning that admission was not
          asked. Apply ``examples/rbac`` again, and ``examples/rbac/optional/admission.yml`` if you want that check.
        - >-
          k8s_deschedule - ``moves[].wave`` and ``summary.waves`` count how many moves had to run one after another,
          since a run no longer waits for a whole wave.
        - >-
          k8s_deschedule, k8s_qos_audit - a partial answer from Prometheus, Thanos or a like store fails the task. It
          was taken for a whole one.
        - >-
          k8s_node_utilization - without thresholds, a node is ``under`` when either its cpu or its memory is below the
          default policy's band. Both had to be.
        - >-
          k8s_qos_audit - the checks ``ineffective-budget``, ``unused-budget`` and ``released-pod`` are new and run by
          default, so ``fail_on: warning`` or ``info`` may fail where it passed. ``blocking-budget`` is only a warning
          for an operator's pods.
        - >-
          k8s_qos_audit - an emptyDir on disk without a limit is reported only when ``checks`` is given.
        - >-
          k8s_qos_audit - patches can differ, since they now allow for throttling, OOM kills, growth and start-up peaks.
        - >-
          rebalance role - ``rebalance_preview`` defaults to false, so a real run no longer prints its plan first. Set
          it to true to get the plan back.
        - >-
          rebalance role - with ``rebalance_descheduler``, the descheduler is deployed after the report is written, and
          no longer before.
        - >-
          roles - the tables are printed as plain text, and no longer as the message of a ``debug`` task. With a JSON
          callback they go to standard error.
        - >-
          roles - a near miss of a role's variable, such as ``rebalance_max_eviction``, is an error before anything is
          changed. It was ignored. If such a variable is your own, rename it or start its name with ``_``.
        - >-
          modules - as with kubectl, credentials are not sent to an ``http://`` address, and an exec plugin is not run
          beside a client certificate. If the server then refuses the request, they are used after all, with a warning.
      minor_changes:
        - >-
          k8s_deschedule - ``band``, ``source`` and ``evictor`` change one thing about a policy without a policy file.
        - >-
          k8s_deschedule - when work is left, the message names the option that would help most, what it would achieve
          and what it costs. ``summary.advice`` has it as data, and the playbook prints the arguments to add.
        - >-
          k8s_deschedule - ``finish_by`` sets the end of a maintenance window, and ``min_ready_seconds`` how long a
          replacement must stay Ready.
        - >-
          k8s_deschedule - with ``make_room``, other pods make way for one that must leave its node and fits nowhere.
          MakeRoomForPendingPods can use a chain of such moves too.
        - >-
          k8s_deschedule - HighNodeUtilization searches for the set of nodes to empty, so it can free more of them.
        - >-
          k8s_deschedule - a dry run of each replacement shows what LimitRanges, quotas, Pod Security and webhooks would
          do to it, before any pod is evicted.
        - >-
          k8s_deschedule - it runs Koordinator's FragmentationAware, CustomPriority and ScaleDownBinPack, and can mend a
          preferred pod anti-affinity.
        - >-
          k8s_deschedule - it finds a policy in an Argo CD Application, and in other files that hold the chart's values.
        - >-
          k8s_deschedule - landings are predicted by the rules of the cluster's own version of Kubernetes. 1.31 to 1.34
          were run, and 1.35 to 1.37 follow their source.
        - k8s_deschedule - planning is much faster on very large workloads, shared spread constraints and full clusters.
        - >-
          k8s_deschedule, k8s_node_utilization - ``hot_nodes`` and ``pending`` list the nodes that are hot by real use,
          and the causes that keep pods Pending.
        - >-
          k8s_deschedule, k8s_qos_audit - ``prometheus`` takes ``headers``, ``labels`` and ``token_file``, for a store
          that holds many clusters.
        - k8s_qos_audit - ``suggestions`` and ``summary.sizing`` show the patches as a table and as totals.
        - >-
          k8s_qos_audit - a remedy says where the change can be made, such as in an operator's resource or in the
          webhook that injects a sidecar.
        - >-
          modules - a task that runs on the controller starts sooner, since Ansible no longer packs the whole engine.
        - >-
          modules - ``snapshot`` reads a folder whatever else lies in it, such as an unpacked support bundle.
        - >-
          rebalance role - ``rebalance_save_plan`` writes the plan of a dry run to a file, and
          ``rebalance_approved_plan`` takes that file.
        - metrics_server role - ``metrics_server_port`` and ``metrics_server_host_network`` are new.
        - roles - reports carry their date and their cluster, and the table of nodes shows the emptiest as well.
        - The AWX example has job templates for ``maintenance`` and ``rightsize``, and tokens that do not expire.
      bugfixes:
        - k8s_deschedule - a pod that somebody else deleted is no longer listed as our eviction.
        - k8s_deschedule - a run that has lost its Lease no longer removes taints that the next holder relies on.
        - k8s_deschedule - a cancellation takes effect while the run is still simulating.
        - k8s_deschedule - a hung watch no longer hides that a destination has filled.
        - k8s_deschedule - a pod is no longer sent to a node of another operating system or architecture.
        - k8s_deschedule - a pod that matches a strategy is reported even if it has no node, or its node is not Ready.
        - k8s_deschedule - nodes that were cordoned and emptied no longer stop a run as ``unhealthy``.
        - k8s_deschedule - a pod with a claim of its own can move where the policy allows it.
        - >-
          k8s_deschedule - a pod in a crash loop is steered to another node that has room, and its outcome says whether
          it started there.
        - >-
          k8s_deschedule - a pod whose toleration or node selector came from admission can move, and so can one whose
          template has ``image: auto``.
        - >-
          k8s_deschedule - under a full quota, ``ready_timeout`` starts only when the replacement can be created.
        - >-
          k8s_deschedule - check mode allows for a policy's rate limits, so it plans no more than a real run has time
          for.
        - >-
          k8s_deschedule - under the default policy, RemoveFailedPods also clears failed pods that have an emptyDir or
          are critical.
        - >-
          modules - an object in a snapshot whose ``kind`` is misspelt, such as ``pod``, fails the task. It was left
          out of the plan.
        - roles - ``--skip-tags`` leaves out only the steps that it names.
      known_issues:
        - >-
          Kubernetes 1.35 to 1.37, EKS, GKE, AKS, OpenShift, k3s and AWX itself have not been run. The tests use a real
          control plane with a stand-in kubelet.
    modules:
      - name: k8s_drain
        description: Drain nodes without an outage or a hang, or cordon or uncordon them.
        namespace: ''
      - name: k8s_rightsize
        description: Give workloads the requests and limits that the audit suggests.
        namespace: ''
      - name: k8s_simulate
        description: Answer what-if questions about a cluster, and find the nodes that can go.
        namespace: ''
    objects:
      playbook:
        - name: maintenance
          description: Maintain the nodes of one cluster in batches.
          namespace: null
        - name: rightsize
          description: Right-size the workloads of each cluster.
          namespace: null
      role:
        - name: maintenance
          description: Drain nodes in batches, run your tasks on each, and bring them back.
          namespace: null
        - name: rightsize
          description: Show, write or apply right-sized requests and limits.
          namespace: null
    release_date: '2026-12-29'
  2.0.0:
    changes:
      release_summary: >-
        You can now patch a cluster that has operators, Jobs and local disks, and leave a nightly job to run by itself.
        The defaults keep quorums, local data and answered requests safe. Every option, variable and return value
        of 1.1.0 is still there, and what it stored still opens. Read "Breaking Changes" before you upgrade a
        scheduled job.
      major_changes:
        - >-
          maintenance role - your tasks run only when the pods that stay on a node can be spared, and the next batch
          starts only when they are back, by evidence from after the reboot. That covers static pods such as etcd,
          DaemonSets, and pods that ``pod_selectors`` leaves out. Control-plane nodes go one at a time.
        - >-
          A replacement proves itself before the pod that works is given up. A surge whose new pod crashes in its first
          seconds is rolled back, and a pod that begins to crash after a run holds its workload in the next.
        - >-
          k8s_drain - it hands a pod over to its operator, waits for a Job to finish, and with ``node_returns`` stops a
          pod that has no other place until its node is back. So it empties nodes with CloudNativePG, Longhorn, Rook,
          Strimzi, KubeVirt or CI runners.
        - >-
          Teams can annotate a namespace, a workload or a pod with ``evenkeel/exclude``, ``evenkeel/allow-downtime``,
          ``evenkeel/surge`` and ``evenkeel/window``, and every job obeys them. See docs/teams.md.
        - >-
          maintenance role - it patches nodes whose pods cannot leave, such as those on local disks, one member at a
          time. ``--check`` prints one table of nodes, causes and cures, and a pass ends with each node's moves,
          downtime and waits.
        - >-
          The default policy chooses its moves for a pool as a whole, on clusters of up to 100 nodes. It restarts about
          as few pods as an exact solver.
        - >-
          The roles write Prometheus metrics, keep dated reports and show a trend. ``examples/`` has alert rules, a
          CronJob and a systemd timer. See docs/schedule.md.
      breaking_changes:
        - >-
          k8s_deschedule, k8s_drain - ``min_ready_seconds`` defaults to 10, and to 30 for a pod with no probe, so runs
          take longer. Allow for that in ``timeout`` and ``finish_by``. ``min_ready_seconds: 0`` brings back the old
          pace, and with it about a second of refused connections in each surge.
        - >-
          k8s_deschedule, k8s_drain - a sibling that has restarted keeps its workload up only once it has been Ready for
          3 minutes.
        - >-
          k8s_deschedule, k8s_drain - moving a Service's only endpoint is downtime, also where an operator owns the pod
          or the Service names it. It needs ``allow_downtime``.
        - >-
          k8s_deschedule - an ``approved_plan`` whose entry has an unknown key, or a ``downtime`` that is neither true
          nor false, fails the task. So does a saved plan to which a setting such as ``approved: false`` was added.
          Mend the entry that the error names.
        - >-
          k8s_drain - a pod that writes data to a hostPath is in the way. If that data may be lost, list the volume in
          the pod's annotation ``cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes``.
        - >-
          k8s_drain - a pod that is annotated ``karpenter.sh/do-not-disrupt`` or
          ``cluster-autoscaler.kubernetes.io/safe-to-evict: "false"`` never surges, and moves only with
          ``allow_downtime``.
        - >-
          k8s_drain, k8s_deschedule with ``surge``, maintenance role - give the account ``get`` on leases in
          ``kube-node-lease``, as ``examples/rbac/maintenance.yml`` and ``examples/rbac/optional/surge.yml`` do. Without
          it, a pass waits a minute to see that a node stays Ready, and a rollback goes by the node's status. Both warn.
        - >-
          maintenance role - a pod that stays on a node and that nothing can stand in for, such as a database's only pod
          that ``pod_selectors`` leaves out, fails the pass before the cordon. Set ``allow_downtime`` in
          ``maintenance_drain`` to let it go down.
        - >-
          maintenance role - ``maintenance_batch_size`` is the most nodes in a batch. A batch is smaller where a group
          could not spare it.
        - >-
          maintenance role - a second pass on one cluster is refused while the first runs.
        - >-
          maintenance role - a pass without ``maintenance_id`` resumes only with the same file of tasks, and within a
          day. Any other starts over. To resume such a pass of 1.1.0, set ``maintenance_id: in a pass that has not
          ended``.
        - >-
          k8s_simulate - ``survives`` is false if a loss leaves the control plane, etcd or the pods under a budget with
          fewer members than they need. To ask only about the workers, set ``node_selector:
          "!node-role.kubernetes.io/control-plane"``.
        - >-
          k8s_simulate - ``shrink`` keeps a node that holds a local volume or a pod's hostPath data, a pod that is
          marked against disruption, or a member that its group needs.
        - >-
          k8s_rightsize - ``restore`` fails the task if it must leave a workload alone whose pods are down or crashing.
          The message names the cause and its cure.
        - >-
          k8s_rightsize - the memory limits that 1.1.0 added or lowered stay where they are. Delete its patch files that
          you have not deployed. Check the limits that it applied, above all in ``kube-system`` and for JVMs;
          ``restore: true`` gives a workload its earlier values back.
        - >-
          k8s_qos_audit, rightsize role - a suggestion adds or lowers no memory limit. Set ``limits: set`` in ``sizing``
          or ``rightsize_sizing`` for that. Even then, a JVM or the like keeps the limit that it needs.
        - >-
          k8s_qos_audit, rightsize role - critical pods and those in ``kube-system`` get a suggestion only if
          ``namespaces`` names their namespace.
        - >-
          k8s_rightsize - a rollout keeps a drain's rules for data, downtime, budgets and marks. A workload with an
          emptyDir needs ``delete_emptydir_data``, and one that would have downtime needs ``allow_downtime``.
        - >-
          k8s_rightsize - ``min_ready_seconds`` counts for each new pod, and defaults to 30 without a probe. The
          rollout's pace is set on the workload while it lasts. See "The pace of a rollout" in docs/rightsize.md.
          ``min_ready_seconds: 10`` brings back the old value.
        - >-
          modules - no credentials go to an ``http://`` API server, and no token to an ``http://`` Prometheus on another
          machine. Use ``https://``. Beside a client certificate, an exec plugin is never run; remove the certificate
          from the kubeconfig to use the plugin.
        - >-
          k8s_drain - a running Job, a rollout or a starting replica no longer fails the check. The drain cordons and
          waits for it, within ``timeout``. To fail early as before, run the task in check mode first, and test
          ``summary.waits``.
        - >-
          k8s_drain, maintenance role - an operator's budget that allows nothing no longer fails the check. The drain
          cordons and asks until the operator lets go, which can switch a primary over or migrate a virtual machine. To
          fail early as before, run the drain in check mode first, and test ``summary.waits``.
        - >-
          k8s_drain - ``require_destination: false`` no longer evicts a pod that is tied to its node, since no new node
          could take it. Set ``node_returns: true``.
        - >-
          k8s_deschedule, k8s_drain - a value of ``evenkeel/surge`` that is neither true nor false keeps the pod, as
          does a near miss of one of our annotations. Mend the one that the warning names.
        - >-
          k8s_qos_audit, k8s_node_utilization - they read volumes, claims, CSINodes, PriorityClasses and Services, and
          warn of each kind that they may not list. ``examples/rbac/reader.yml`` gives those rights.
        - >-
          modules - the Python client must be ``kubernetes>=36.0.2,<38``.
        - >-
          k8s_deschedule, k8s_drain, k8s_rightsize - they fail if they may not list namespaces, since a team's
          annotations could be there. Grant ``list`` and ``watch`` on namespaces, as the accounts in ``examples/rbac``
          have them.
        - >-
          modules - a file with bytes that are not UTF-8, UTF-16 or UTF-32 is refused wherever they stand, also in a
          comment. Save it as UTF-8. For ``kubectl cluster-info dump``, use ``--output-directory``.
        - >-
          k8s_deschedule - after priority and QoS, the fewest restarts decide. With ``surge``, a single replica may
          therefore move where several small replicated pods did. Annotate its workload with ``evenkeel/exclude:
          "true"`` to keep it in place.
        - >-
          k8s_simulate - ``shrink`` fills no node beyond 90% of its cpu or memory, so it may free fewer.
          ``max_utilization: 100`` brings back the old packing.
        - >-
          k8s_simulate - ``fits`` and ``survives`` also need room for replicas that are missing today, and for the pods
          of nodes that are not Ready.
        - >-
          maintenance role - its drain has ``node_returns``, so a replicated pod with no other place goes down with its
          node, where the pass used to fail. ``node_returns: false`` in ``maintenance_drain`` brings that back.
        - >-
          roles - a folder of reports also gets ``<role>.prom``, and the last 30 reports in ``history/``.
          ``evenkeel_report_history: 0`` keeps none, and the role's ``report_formats`` can leave out ``prometheus``.
        - >-
          k8s_qos_audit - the checks ``broken-budget``, ``fragile-group``, ``missing-readiness-probe``,
          ``missing-readiness-gate``, ``unreadable-annotation`` and ``restricted-by-team`` are new and run by default,
          so ``fail_on`` may fail where it passed, even at ``critical``. Name the earlier ones in ``checks`` to keep the
          old gate.
        - >-
          k8s_drain - an emptyDir that a pod's ``safe-to-evict`` annotations give up is deleted without
          ``delete_emptydir_data``. Remove the annotation to keep the pod in the way.
        - >-
          k8s_drain - a placeholder of negative priority is evicted even if it fits nowhere, and may be preempted.
          Annotate it ``evenkeel/exclude: "true"`` to have it block the drain.
        - >-
          maintenance role - its closing rebalancing keeps to ``rebalance_namespaces``,
          ``rebalance_exclude_namespaces``, ``rebalance_node_selector``, ``rebalance_pool_label`` and
          ``rebalance_evictor``. Unset them for the pass to get the old run.
      minor_changes:
        - >-
          k8s_deschedule, k8s_drain - a surge that is only being watched takes no slot of ``max_in_flight``.
        - >-
          k8s_deschedule, k8s_drain - a duration in ``karpenter.sh/do-not-disrupt`` is honoured.
        - >-
          k8s_drain - ``left_behind`` lists each pod that is still on the nodes, other than a DaemonSet's, and why. The
          message names them too.
        - >-
          k8s_qos_audit - the check ``missing-readiness-probe`` finds pods that get requests before they can answer. A
          plan and a run say so too when such a pod moves.
        - >-
          k8s_simulate - ``shortfalls`` names each group that would have fewer members than it needs.
        - >-
          maintenance role - a batch is annotated so that neither cluster-autoscaler nor Karpenter deletes it in
          mid-patch.
        - >-
          modules - ``allow_downtime_for`` allows the downtime of single namespaces or workloads. A blocked drain prints
          the list that would let it through.
        - >-
          k8s_deschedule, k8s_drain - each move leaves an Event on its workload too, and ``summary.holds`` counts the
          holds.
        - >-
          k8s_deschedule, k8s_drain - a run inside the cluster never moves its own pod.
        - >-
          k8s_drain - the check names a budget that cannot count its pods, and a pod that a finalizer holds.
        - >-
          modules - a policy, scheduler configuration or kubeconfig of more than 100,000 values is refused at once, and
          so is a number in a snapshot that no API server would store. ``k8s_simulate`` makes at most 150,000 pods.
        - >-
          modules - the error for YAML outputs that were joined without ``---`` says so.
        - >-
          k8s_qos_audit, audit and rightsize roles - ``sizing`` tunes the cpu percentile, the headroom, the floors, and
          whether limits are kept, raised or set.
        - >-
          k8s_qos_audit - Rollouts, operators' pods, Jobs and bare pods get suggestions too. ``set_in`` says where the
          values belong, and ``suggested_resources`` is ready to paste into a Helm release's values.
        - >-
          k8s_qos_audit - the checks ``unreadable-annotation`` and ``restricted-by-team`` look at teams' annotations.
        - >-
          k8s_rightsize - one warning covers all Helm workloads, and a long table shows the 20 rows that matter most.
        - >-
          maintenance role - it can run your health check and tasks before the drain, wait for alerts to clear, and take
          nodes out of load balancers first. A node that has to wait for a Job or a window goes last.
        - >-
          k8s_qos_audit - one line says whether a pass could patch the nodes, and ``missing-readiness-gate`` finds load
          balancers that will fail requests in a move. It also names each group that the loss of one node or zone would
          take below what it needs.
        - >-
          k8s_deschedule, k8s_drain - a move ends at once, and names the cause, when the kubelet rejects its
          replacement, lacks its image or kills it for memory.
        - >-
          k8s_deschedule - ``source: metrics`` reads ``prometheus`` where there is no metrics-server.
        - >-
          k8s_deschedule, k8s_drain - requests that do not depend on each other go at the same time, so a far API server
          costs less. A spread constraint over thousands of pods is planned many times faster.
        - >-
          k8s_simulate - ``shrink`` follows the rules of ``k8s_drain``, so what it returns can be drained. Per-node
          agents keep no node.
        - >-
          rebalance role - ``rebalance_fail_on`` takes ``held``, and ``rebalance_allow_downtime_for`` is new.
        - >-
          roles - ``evenkeel_pushgateway`` pushes the metrics, and ``evenkeel_cluster_name`` names the cluster in them
          and its folder of reports. A play over several clusters ends with one table of them all.
        - >-
          The AWX execution environment has an SSH client.
        - >-
          The collection no longer replaces Ansible's display or changes the buffering of its output. Through a pipe,
          set ``PYTHONUNBUFFERED=1`` to keep the lines in order.
        - >-
          k8s_drain - it moves pods with generic ephemeral volumes, and takes a DaemonSet of any API group for one. A
          pod that never started is free to go, and a replica that has long been broken holds up no surge.
        - >-
          k8s_simulate, k8s_rightsize - on the controller they start sooner, since Ansible no longer packs the engine
          for them.
        - >-
          k8s_deschedule - it warns if a policy's ``nodeSelector`` matches no node.
      security_fixes:
        - >-
          modules - credentials that were withheld from an ``http://`` server are no longer sent after it answers 401 or
          403.
        - >-
          modules - an inline private key no longer stays in a temporary file after SIGTERM or Ctrl-C.
        - >-
          modules - control characters from a snapshot are spelled out in messages, warnings, progress and diffs.
      bugfixes:
        - >-
          k8s_deschedule, k8s_drain - a surge is never rolled back to a pod that no longer serves.
        - >-
          k8s_deschedule, k8s_drain - an empty node on which pods start but never turn Ready costs one pod, and is then
          held.
        - >-
          k8s_deschedule, k8s_drain - an eviction is noted on the Lease before it is asked for, so a killed run leaves
          no move unknown to the next.
        - >-
          k8s_drain - ``avoid_nodes`` no longer puts the pods of a workload together that prefer to be apart.
        - >-
          k8s_qos_audit - a memory history of zeros gives no suggestion.
        - >-
          k8s_rightsize - if somebody changes one value in mid-rollout, the values that are still ours are watched and
          undone.
        - >-
          k8s_rightsize - after a killed run, one late restart no longer undoes a patch that works.
        - >-
          modules - ages are judged by the API server's clock, and not by that of the machine that runs the task.
        - >-
          k8s_drain - a spread with ``nodeTaintsPolicy: Honor`` leaves out the cordoned node.
        - >-
          k8s_deschedule, k8s_drain, k8s_rightsize - a pod with ``preemptionPolicy: Never`` is not refused for what it
          would preempt.
        - >-
          k8s_deschedule, k8s_drain - ``--diff`` and the Lease no longer count a surge that was rolled back as an
          eviction.
        - >-
          k8s_deschedule - PodLifeTime gives the true reason for an unscheduled pod that a node has room for.
        - >-
          k8s_node_utilization - of like replicas, only the one that is a Service's only endpoint counts as such.
        - >-
          k8s_qos_audit - a live audit finds what one of a dump does, and so advises no spread that a pod's volumes rule
          out.
        - >-
          k8s_rightsize - one restart before a new pod is first Ready no longer undoes a patch, as in a move.
        - >-
          modules - the error for a misspelt option names the module that was called.
        - >-
          modules - a credential plugin that hangs is ended, also when the task is killed.
        - >-
          k8s_qos_audit - what a suggestion frees is what the scheduler would gain, which an init container may bound. A
          primary's budget is no longer missed.
        - >-
          k8s_deschedule - MakeRoomForPendingPods makes room for pods that are alike and were made in the same second.
        - >-
          k8s_deschedule - with a Prometheus query and no metrics API, a busy pod moves, and not an idle one with a
          larger request.
        - >-
          k8s_simulate - counts honour limits on attached volumes, and the DaemonSets that a new node would get.
        - >-
          k8s_qos_audit - a memory request is not cut below a heap that the container declares.
        - >-
          rebalance and rightsize roles - a descheduler that cannot be deployed, or a closing rebalancing that fails,
          shows in the report.
        - >-
          k8s_deschedule, k8s_drain - an eviction that was put off, and then needs other steering, is planned again and
          no longer listed as refused.
        - >-
          k8s_deschedule, k8s_drain - a full node is steered too if a terminating pod is about to leave room
          on it.
      known_issues:
        - >-
          Operators and KubeVirt were tested only as stand-ins, and real containers ran only on three nodes of one
          machine. docs/limits.md lists what has not been run.
    release_date: '2026-12-31'
