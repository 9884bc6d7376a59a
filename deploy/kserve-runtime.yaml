# An InferenceService's storageUri may hold one .onnx file, one model's version folders, or a Triton repository.
# A lone model is served under the InferenceService's name.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: ranvier
spec:
  supportedModelFormats:
    - {name: onnx, version: "1", autoSelect: false}
  protocolVersions: [v2, grpc-v2]
  containers:
    - name: kserve-container
      image: ranvier:0.2.0
      args: [serve, /mnt/models, "--name={{.Name}}", --port, "8080", --grpc-port, "9000"]
      env:
        - {name: RANVIER_STRICT_READINESS, value: "true"}  # to KServe, ready means that all of its models are
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
        periodSeconds: 5
      resources:
        requests: {cpu: "1", memory: 512Mi}
        limits: {cpu: "1", memory: 2Gi}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
