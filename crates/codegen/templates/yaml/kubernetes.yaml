
config:
  replicas:
    type: integer
    default: 1

variables:
  labels:
    app: "{{label}}"

resources:
  deployment:
    type: kubernetes:apps/v1:Deployment
    name: web
    properties:
      spec:
        replicas: ${replicas}
        selector:
          matchLabels: ${labels}
        template:
          metadata:
            labels: ${labels}
          spec:
            containers:
              - name: nginx
                image: nginx:1.27
  service:
    type: kubernetes:core/v1:Service
    name: web
    properties:
      spec:
        selector: ${labels}
        ports:
          - port: 80

outputs:
  name: ${deployment.metadata.name}
  url: http://${service.spec.clusterIP}
