//! The parts of Pulumi's gRPC protocol that Plumb speaks.
