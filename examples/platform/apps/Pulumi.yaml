name: apps
runtime: yaml
description: A shop, as a file in the cluster's folder.

config:
  version:
    type: string

resources:
  cluster:
    type: pulumi:pulumi:StackReference
    properties:
      name: organization/cluster/${pulumi.stack}

  # The cluster's token arrives as a secret, and is stored under this stack's own key.
  shop:
    type: command:local:Command
    properties:
      create: test -n "$TOKEN" && echo "$VERSION" > "$CLUSTER/shop"
      delete: rm "$CLUSTER/shop"
      environment:
        CLUSTER: ${cluster.outputs.cluster}
        TOKEN: ${cluster.outputs.token}
        VERSION: ${version}
      triggers:
        - ${cluster.outputs.cluster}
