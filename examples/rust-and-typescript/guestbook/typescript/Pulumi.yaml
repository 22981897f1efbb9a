name: guestbook
description: A web tier and its Redis, on Kubernetes
runtime: nodejs
