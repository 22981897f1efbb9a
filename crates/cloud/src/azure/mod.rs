//! Azure's two kinds of credentials.

mod entra;
mod shared_key;

pub use self::entra::Entra;
pub use self::shared_key::SharedKey;
