# Build the image, push it to your registry, and put its name below.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ranvier
spec:
  selector:
    matchLabels: {app: ranvier}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: ranvier}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "3000"}
    spec:
      # A Service named ranvier would otherwise set RANVIER_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 75 # the drain, then the longest request
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ranvier
          image: ranvier:0.2.0
          ports:
            - {name: http, containerPort: 3000}
            - {name: grpc, containerPort: 3001}
          env:
            - {name: RANVIER_GRPC_PORT, value: "3001"}
            - {name: RANVIER_DRAIN_SECONDS, value: "10"} # while the pod's removal reaches every proxy
            - {name: RANVIER_LOG_FORMAT, value: json}
            - name: RANVIER_API_KEYS
              valueFrom:
                secretKeyRef: {name: ranvier, key: api-keys, optional: true}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "1", memory: 2Gi}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: ranvier
spec:
  selector: {app: ranvier}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: grpc, port: 3001, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: ranvier
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: ranvier}
  minReplicas: 3
  maxReplicas: 12
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ranvier
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: ranvier}
