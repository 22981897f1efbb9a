config:
  apps:version: v1
