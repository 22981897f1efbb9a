name: network
runtime: yaml
description: A network, as a folder under ../cloud.

config:
  range:
    type: string

resources:
  # A new range gives a new name, and so a new network.
  name:
    type: random:RandomPet
    properties:
      prefix: net
      keepers:
        range: ${range}

  # Like a cloud, rmdir refuses to delete what is still in use.
  network:
    type: command:local:Command
    properties:
      create: mkdir -p "../cloud/$NAME" && printf %s "../cloud/$NAME"
      delete: rmdir "../cloud/$NAME"
      environment:
        NAME: ${name.id}
      triggers:
        - ${name.id}

outputs:
  network: ${network.stdout}
