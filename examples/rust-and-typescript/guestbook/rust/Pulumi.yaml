name: guestbook
description: A web tier and its Redis, on Kubernetes
runtime: { name: rust, options: { example: guestbook } }
packages:
  kubernetes: kubernetes
