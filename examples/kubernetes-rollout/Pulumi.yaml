name: rollout
runtime: yaml
description: A web service whose rollout fails, and is finished by the next `up`

config:
  # On the playground, an image whose name holds `crashloop` crashes, and one with `missing` cannot be pulled.
  image:
    type: string
    default: shop:1

variables:
  labels:
    app: shop

resources:
  web:
    type: kubernetes:apps/v1:Deployment
    properties:
      metadata:
        name: shop
      spec:
        replicas: 2
        selector:
          matchLabels: ${labels}
        template:
          metadata:
            labels: ${labels}
          spec:
            containers:
              - name: shop
                image: ${image}
    options:
      customTimeouts:
        update: 15s

  service:
    type: kubernetes:core/v1:Service
    properties:
      metadata:
        name: shop
      spec:
        type: LoadBalancer
        selector: ${labels}
        ports:
          - port: 80

outputs:
  address: ${service.status.loadBalancer.ingress[0].ip}
