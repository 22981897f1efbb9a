name: cluster
runtime: yaml
description: A cluster, as a folder in the network's.

config:
  clusterName:
    type: string

resources:
  network:
    type: pulumi:pulumi:StackReference
    properties:
      name: organization/network/${pulumi.stack}

  cluster:
    type: command:local:Command
    properties:
      create: mkdir "$NETWORK/$NAME" && printf %s "$NETWORK/$NAME"
      delete: rmdir "$NETWORK/$NAME"
      environment:
        NETWORK: ${network.outputs.network}
        NAME: ${clusterName}
      triggers:
        - ${network.outputs.network}
        - ${clusterName}

  token:
    type: random:RandomPassword
    properties:
      length: 24
      special: false

outputs:
  cluster: ${cluster.stdout}
  token: ${token.result}
