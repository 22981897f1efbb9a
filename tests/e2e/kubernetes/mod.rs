//! The Kubernetes SDKs on a real control plane.
