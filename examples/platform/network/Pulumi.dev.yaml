config:
  network:range: 10.0.0.0/16
