---
# Needs the collection awx.awx, its CONTROLLER_* variables, and the two credentials that docs/schedule.md describes:
#   ansible-playbook configure.yml -e repository=<git URL> -e image=<execution environment>
# With -e prometheus=<URL>, it adds the jobs for right-sizing too.
- name: Set up evenkeel in AWX
  hosts: localhost
  gather_facts: false
  vars:
    organization: Default
    survey:
      name: Rebalance
      description: What a run may move.
      spec:
        - variable: rebalance_max_evictions
          question_name: The most pods to evict
          question_description: A count, or a percentage such as 5%.
          type: text
          min: 0
          max: 1024
          required: true
          default: "100"
        - variable: rebalance_namespaces
          question_name: Only these namespaces
          question_description: With commas between them. Leave it empty for all.
          type: text
          min: 0
          max: 1024
          required: false
          default: ""
        - variable: rebalance_allow_downtime
          question_name: Move single replicas and running Jobs
          question_description: Each is down until its replacement is Ready.
          type: multiplechoice
          choices: ["false", "true"]
          required: true
          default: "false"
        - variable: rebalance_policy
          question_name: Policy
          question_description: A descheduler policy in YAML. Leave it empty for the default.
          type: textarea
          min: 0
          max: 65536
          required: false
          default: ""
  tasks:
    - name: Add the execution environment
      awx.awx.execution_environment:
        name: evenkeel
        organization: "{{ organization }}"
        image: "{{ image }}"

    - name: Add the project
      awx.awx.project:
        name: evenkeel
        organization: "{{ organization }}"
        scm_type: git
        scm_url: "{{ repository }}"
        default_environment: evenkeel

    - name: Add the inventory
      awx.awx.inventory:
        name: evenkeel
        organization: "{{ organization }}"

    # The host only gives the cluster a name. The job's credential says where it is.
    - name: Add the cluster
      awx.awx.host:
        name: cluster
        inventory: evenkeel

    - name: Add the job that rebalances without asking
      awx.awx.job_template:
        name: Rebalance
        organization: "{{ organization }}"
        project: evenkeel
        inventory: evenkeel
        playbook: rebalance.yml
        job_type: run
        credentials: [evenkeel-rebalancer]
        survey_enabled: true
        survey_spec: "{{ survey }}"
        extra_vars:
          rebalance_fail_on: [unhealthy, misplaced]

    - name: Schedule it for weekday mornings
      awx.awx.schedule:
        name: Rebalance on weekdays
        organization: "{{ organization }}"
        unified_job_template: Rebalance
        rrule: DTSTART;TZID=UTC:20260105T100000 RRULE:FREQ=WEEKLY;INTERVAL=1;BYDAY=MO,TU,WE,TH,FR
        # Turn it on when you have seen a plan that you like.
        enabled: false
        extra_data:
          rebalance_max_evictions: "20"
          rebalance_allow_downtime: "false"

    - name: Add the job that plans
      awx.awx.job_template:
        name: Plan a rebalance
        organization: "{{ organization }}"
        project: evenkeel
        inventory: evenkeel
        playbook: rebalance.yml
        job_type: check
        credentials: [evenkeel-reader]
        extra_vars:
          rebalance_audit: true

    - name: Add the job that carries out a plan
      awx.awx.job_template:
        name: Run an approved rebalance
        organization: "{{ organization }}"
        project: evenkeel
        inventory: evenkeel
        playbook: rebalance.yml
        job_type: run
        credentials: [evenkeel-rebalancer]
        extra_vars:
          # The job evaluates this, not this play. With no plan from an earlier job, it fails and evicts nothing.
          rebalance_approved_plan: !unsafe "{{ evenkeel_plan[inventory_hostname] }}"
          rebalance_fail_on: [busy, paused, unhealthy, misplaced]

    # Both jobs get the survey's answers, and the first one's artifacts pass through the approval to the second.
    - name: Add the workflow that checks, asks and runs
      awx.awx.workflow_job_template:
        name: Rebalance with approval
        organization: "{{ organization }}"
        survey_enabled: true
        survey_spec: "{{ survey }}"
        workflow_nodes:
          - identifier: check
            unified_job_template:
              type: job_template
              name: Plan a rebalance
              organization:
                name: "{{ organization }}"
            related:
              success_nodes:
                - identifier: approve
          - identifier: approve
            unified_job_template:
              type: workflow_approval
              name: Approve the rebalance
              description: The plan is in the output of the job before this step.
              timeout: 3600
            related:
              success_nodes:
                - identifier: run
          - identifier: run
            unified_job_template:
              type: job_template
              name: Run an approved rebalance
              organization:
                name: "{{ organization }}"

    # It needs examples/rbac/optional/surge.yml and examples/rbac/maintenance.yml.
    # At launch, choose an inventory of the nodes, and add their Machine credential.
    - name: Add the job that patches nodes
      awx.awx.job_template:
        name: Patch the nodes
        organization: "{{ organization }}"
        project: evenkeel
        playbook: playbooks/maintenance.yml
        job_type: run
        credentials: [evenkeel-rebalancer]
        ask_inventory_on_launch: true
        ask_credential_on_launch: true
        ask_limit_on_launch: true
        ask_job_type_on_launch: true
        survey_enabled: true
        survey_spec:
          name: Patch the nodes
          description: Which pass this is, and how fast it goes.
          spec:
            - variable: maintenance_id
              question_name: A name for this pass, such as a ticket
              question_description: A job that is launched again with the same name skips the nodes that are done.
              type: text
              min: 0
              max: 1024
              required: false
              default: ""
            - variable: maintenance_batch_size
              question_name: How many nodes to drain together
              type: integer
              min: 1
              max: 100
              required: true
              default: 1
        extra_vars:
          maintenance_tasks: examples/awx/tasks/patch.yml

    - name: Add the job that suggests requests and limits
      when: prometheus is defined
      awx.awx.job_template:
        name: Suggest sizes
        organization: "{{ organization }}"
        project: evenkeel
        inventory: evenkeel
        playbook: playbooks/rightsize.yml
        job_type: run
        credentials: [evenkeel-reader]
        extra_vars:
          rightsize_prometheus:
            url: "{{ prometheus }}"

    # It needs examples/rbac/optional/rightsizer.yml.
    - name: Add the job that applies them
      when: prometheus is defined
      awx.awx.job_template:
        name: Apply sizes
        organization: "{{ organization }}"
        project: evenkeel
        inventory: evenkeel
        playbook: playbooks/rightsize.yml
        job_type: run
        credentials: [evenkeel-rebalancer]
        ask_job_type_on_launch: true
        survey_enabled: true
        survey_spec:
          name: Apply sizes
          description: Which workloads may be patched.
          spec:
            - variable: rightsize_namespaces
              question_name: The namespaces to resize
              question_description: With commas between them. Each workload that is patched gets a rollout.
              type: text
              min: 1
              max: 1024
              required: true
              default: ""
        extra_vars:
          rightsize_apply: true
          rightsize_prometheus:
            url: "{{ prometheus }}"
