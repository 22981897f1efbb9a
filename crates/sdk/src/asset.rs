//! Files and folders that resources take. The engine reads and hashes them.

use std::path::Path;

use serde_json::{Value, json};

use crate::data::{Data, mismatch};
use crate::input::{Input, Node};
use crate::marks::{ARCHIVE, ASSET, SIGNATURE};

/// The content of one file.
#[derive(Clone, Debug, PartialEq)]
pub struct Asset(Value);

/// A set of files. It is also taken where an [`Asset`] is.
#[derive(Clone, Debug, PartialEq)]
pub struct Archive(Value);

impl Asset {
    /// A file, by its path from the program's folder.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self(json!({ SIGNATURE: ASSET, "path": path.as_ref().to_string_lossy() }))
    }

    /// A file with this text.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self(json!({ SIGNATURE: ASSET, "text": text.as_ref() }))
    }

    /// A file at a URL.
    pub fn remote(url: impl AsRef<str>) -> Self {
        Self(json!({ SIGNATURE: ASSET, "uri": url.as_ref() }))
    }
}

impl Archive {
    /// A folder, or a `.zip`, `.tar` or `.tar.gz` file, by its path from the program's folder.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self(json!({ SIGNATURE: ARCHIVE, "path": path.as_ref().to_string_lossy() }))
    }

    /// An archive file at a URL.
    pub fn remote(url: impl AsRef<str>) -> Self {
        Self(json!({ SIGNATURE: ARCHIVE, "uri": url.as_ref() }))
    }

    /// Assets and archives, by the names that they are to have.
    pub fn of(members: impl IntoIterator<Item = (impl Into<String>, impl Into<Asset>)>) -> Self {
        let members: Value = members.into_iter().map(|(name, member)| (name, member.into().0)).collect();
        Self(json!({ SIGNATURE: ARCHIVE, "assets": members }))
    }
}

impl From<Archive> for Asset {
    fn from(archive: Archive) -> Self {
        Self(archive.0)
    }
}

macro_rules! files {
    ($($type:ident: $signatures:pat => $($wanted:ty),+;)+) => {$(
        impl Data for $type {
            type Optional = Option<Self>;

            fn decode(value: &Value) -> Result<Self, String> {
                match value[SIGNATURE].as_str() {
                    Some($signatures) => Ok(Self(value.clone())),
                    _ => Err(mismatch(concat!("an ", stringify!($type)), value)),
                }
            }
        }

        $(impl Input<$wanted> for $type {
            fn into_node(self) -> Node {
                Node::Plain(self.0)
            }
        })+
    )+};
}

files! {
    Asset: ASSET | ARCHIVE => Asset, Value;
    Archive: ARCHIVE => Archive, Asset, Value;
}
