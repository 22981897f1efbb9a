//! The three encodings of a stored file.

use std::io::{self, Read};

use bytes::Bytes;

/// The most that a compressed file may expand to.
const MAX_SIZE: u64 = 2 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    pub const ALL: [Self; 3] = [Self::None, Self::Gzip, Self::Zstd];

    pub fn extension(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
        }
    }

    /// A file's name without the extension of its compression.
    pub fn strip(name: &str) -> &str {
        name.strip_suffix(".gz").or_else(|| name.strip_suffix(".zst")).unwrap_or(name)
    }

    pub fn compress(self, text: Bytes) -> Bytes {
        let mut packed = Vec::new();
        let result = match self {
            Self::None => return text,
            Self::Gzip => flate2::bufread::GzEncoder::new(&*text, flate2::Compression::fast())
                .read_to_end(&mut packed)
                .map(drop),
            Self::Zstd => zstd::stream::copy_encode(&*text, &mut packed, 0),
        };
        result.expect("compressing from memory to memory cannot fail");
        packed.into()
    }
}

/// The text of a file. Like Pulumi, this goes by the content and not by the name.
pub(crate) fn expand(stored: Bytes) -> io::Result<Bytes> {
    let text = match *stored {
        [0x1f, 0x8b, ..] => read_bounded(flate2::bufread::MultiGzDecoder::new(&*stored))?,
        [0x28, 0xb5, 0x2f, 0xfd, ..] => read_bounded(zstd::Decoder::with_buffer(&*stored)?)?,
        _ => stored,
    };
    Ok(text.slice_ref(plumb_base::text::bytes_without_bom(&text)))
}

fn read_bounded(reader: impl Read) -> io::Result<Bytes> {
    let mut text = Vec::new();
    if reader.take(MAX_SIZE + 1).read_to_end(&mut text)? as u64 > MAX_SIZE {
        return Err(io::Error::other("it expands to more than 2 GiB"));
    }
    Ok(text.into())
}
