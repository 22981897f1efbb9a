//! Pulumi plugins and language SDKs: the monitor server, processes and downloads.
