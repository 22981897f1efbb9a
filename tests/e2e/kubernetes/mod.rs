//! The Kubernetes provider, against a real control plane that the tests share. `playground/node.py` plays the node.

mod changes;
mod charts;
mod clusters;
mod connection;
pub mod fixture;
mod helm;
mod hidden;
mod kubeconfigs;
mod manifests;
mod objects;
mod ownership;
mod readiness;
mod releases;
mod sdk;
mod server;
