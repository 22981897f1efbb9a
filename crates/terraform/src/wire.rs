//! The messages of `proto/`.

include!(concat!(env!("OUT_DIR"), "/terraform.rs"));

/// The major version of the plugin protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    V5 = 5,
    V6 = 6,
}

impl Protocol {
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::V5, Self::V6].into_iter().find(|protocol| *protocol as u32 == number)
    }
}

pub const CAPABILITIES: Option<ClientCapabilities> =
    Some(ClientCapabilities { write_only_attributes_allowed: true });

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        self.severity() != diagnostic::Severity::Warning
    }
}
