# Ships the logs of every pod in a cluster. Set the image and KERF_ADDR below, then:
#   kubectl apply -f kerf-agent.yaml
#   kubectl -n kerf create secret generic kerf-agent --from-literal=token=...
apiVersion: v1
kind: Namespace
metadata:
  name: kerf
  labels:
    # Host paths are outside the baseline profile.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kerf-agent
  namespace: kerf
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kerf-agent
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kerf-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kerf-agent
subjects:
  - kind: ServiceAccount
    name: kerf-agent
    namespace: kerf
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kerf-agent
  namespace: kerf
data:
  agent.yaml: |
    scrape_configs:
      - job_name: pods
        kubernetes_sd_configs:
          - role: pod
        pipeline_stages:
          # Each passes the lines that are not in its format.
          - docker: {}
          - cri: {}
        relabel_configs:
          # The app is the first of these that the pod has.
          - source_labels:
              - __meta_kubernetes_pod_label_app_kubernetes_io_name
              - __meta_kubernetes_pod_label_app
              - __meta_kubernetes_pod_container_name
            regex: ;*([^;]+).*
            target_label: service_name
          - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
          - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
          - {source_labels: [__meta_kubernetes_pod_container_name], target_label: container}
          - {source_labels: [__meta_kubernetes_pod_node_name], target_label: node}
          # A static pod's folder is named by its hash, and any other's by its uid.
          - source_labels:
              - __meta_kubernetes_namespace
              - __meta_kubernetes_pod_name
              - __meta_kubernetes_pod_annotation_kubernetes_io_config_mirror
              - __meta_kubernetes_pod_uid
              - __meta_kubernetes_pod_container_name
            # Only hex digits are taken from the annotation, which a pod's author may write.
            regex: ([^;]+);([^;]+);(?:([0-9a-f]+);[^;]+|.*;([^;]+));([^;]+)
            replacement: /var/log/pods/${1}_${2}_${3}${4}/${5}/*.log
            target_label: __path__
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kerf-agent
  namespace: kerf
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kerf-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kerf-agent
    spec:
      serviceAccountName: kerf-agent
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: kerf:0.1.0
          command: [kerf-agent, --config=/etc/kerf-agent/agent.yaml, --state-dir=/var/lib/kerf-agent, "--listen=:9080"]
          env:
            - name: KERF_ADDR
              value: http://kerf.kerf.svc:3100
            - name: KERF_TOKEN
              valueFrom:
                secretKeyRef: {name: kerf-agent, key: token, optional: true}
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: metrics, containerPort: 9080}
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsUser: 0 # the owner of the logs; no capability is needed
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/kerf-agent, readOnly: true}
            - {name: logs, mountPath: /var/log/pods, readOnly: true}
            - {name: state, mountPath: /var/lib/kerf-agent}
      volumes:
        - name: config
          configMap: {name: kerf-agent}
        - name: logs
          hostPath: {path: /var/log/pods}
        # On the node, so that a replaced pod resumes where the last one stopped.
        - name: state
          hostPath: {path: /var/lib/kerf-agent, type: DirectoryOrCreate}
