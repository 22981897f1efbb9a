//! The built-in Kubernetes and Helm provider.
