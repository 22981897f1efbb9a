//! What Plumb believes of the cloud, and why.

/// The answer to a question about the cloud, with its evidence in words that a message can quote.
///
/// There is no way to turn it into a `bool`: each caller must say what it does when nothing is known. That is never
/// to delete, forget or overwrite, and never to report success.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Answer<T = String> {
    /// It is proved to be so. The proof that an object exists is the object.
    Yes(T),
    /// It is proved not to be so.
    No(String),
    /// Nothing proves it either way.
    Unknown(String),
}

impl Answer {
    /// A yes, because of `evidence`.
    pub fn yes(evidence: impl Into<String>) -> Self {
        Self::Yes(evidence.into())
    }
}

impl<T> Answer<T> {
    /// A no, because of `evidence`.
    pub fn no(evidence: impl Into<String>) -> Self {
        Self::No(evidence.into())
    }

    /// A doubt, for want of what `reason` names.
    pub fn unknown(reason: impl Into<String>) -> Self {
        Self::Unknown(reason.into())
    }
}
