# An InferenceService's storageUri should hold a repository with a model of that InferenceService's name.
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
      image: ranvier:0.1.0
      args: [serve, /mnt/models, --port, "8080", --grpc-port, "9000"]
      resources:
        requests: {cpu: "1", memory: 512Mi}
        limits: {cpu: "1", memory: 2Gi}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
