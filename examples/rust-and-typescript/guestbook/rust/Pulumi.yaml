name: guestbook
description: A web tier and its Redis, on Kubernetes
runtime: rust
packages:
  kubernetes: kubernetes
