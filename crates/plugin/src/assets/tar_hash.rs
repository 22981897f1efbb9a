//! The hash of the tar file that Pulumi would write for an archive.
//!
//! Adopted state holds such hashes, so each byte must be as Go's `archive/tar` writes it. Other writers differ
//! in padding and in how they store long names.

use std::collections::HashSet;
use std::io::{self, Read};

use sha2::{Digest, Sha256};

const BLOCK: usize = 512;
const NAME: usize = 100;
const PREFIX: usize = 155;
/// The size field holds eleven octal digits.
const LARGEST_SIZE: u64 = (1 << 33) - 1;

#[derive(Default)]
pub struct TarHash {
    hash: Sha256,
    names: HashSet<String>,
}

/// Feeds `contents` to `hash`, and returns their length.
pub fn absorb(hash: &mut Sha256, contents: &mut dyn Read) -> io::Result<u64> {
    let (mut buffer, mut length) = (vec![0; 1 << 16], 0);
    loop {
        match contents.read(&mut buffer)? {
            0 => return Ok(length),
            count => {
                hash.update(&buffer[..count]);
                length += count as u64;
            }
        }
    }
}

impl TarHash {
    /// Of several files with one name, only the first counts.
    pub fn add(&mut self, name: &str, size: u64, contents: &mut dyn Read) -> io::Result<()> {
        if !self.names.insert(name.to_owned()) {
            return Ok(());
        }
        let short = short_form(name).filter(|_| size <= LARGEST_SIZE);
        if short.is_none() {
            self.add_extended_header(name, size);
        }
        let ascii = ascii_only(name);
        let (prefix, rest) = short.unwrap_or(("", &ascii));
        let mut block = header(
            rest,
            0o600,
            if size > LARGEST_SIZE { 0 } else { size },
            if name.ends_with('/') { b'5' } else { b'0' },
        );
        block[329..344].copy_from_slice(b"0000000\x000000000");
        block[345..][..prefix.len()].copy_from_slice(prefix.as_bytes());
        self.add_block(block);
        if absorb(&mut self.hash, contents)? != size {
            return Err(io::Error::other(format!("{name} changed while it was read")));
        }
        self.pad(size);
        Ok(())
    }

    pub fn finish(mut self) -> String {
        self.hash.update([0; 2 * BLOCK]);
        hex::encode(self.hash.finalize())
    }

    /// A PAX header, for what does not fit the plain one.
    fn add_extended_header(&mut self, name: &str, size: u64) {
        let mut records =
            if name.len() > NAME || !name.is_ascii() { record("path", name) } else { String::new() };
        if size > LARGEST_SIZE {
            records += &record("size", &size.to_string());
        }
        let (folder, file) = name.split_at(name.rfind('/').map_or(0, |at| at + 1));
        let mut own_name =
            ascii_only(&path_clean::clean(format!("{folder}PaxHeaders.0/{file}")).to_string_lossy());
        own_name.truncate(NAME);
        self.add_block(header(own_name.trim_end_matches('/'), 0, records.len() as u64, b'x'));
        self.hash.update(&records);
        self.pad(records.len() as u64);
    }

    fn add_block(&mut self, mut block: [u8; BLOCK]) {
        block[148..156].fill(b' ');
        let sum: u32 = block.iter().copied().map(u32::from).sum();
        block[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
        self.hash.update(block);
    }

    fn pad(&mut self, size: u64) {
        self.hash.update(&[0; BLOCK][..(size.next_multiple_of(BLOCK as u64) - size) as usize]);
    }
}

fn ascii_only(name: &str) -> String {
    name.chars().filter(char::is_ascii).collect()
}

/// The name as the prefix and the rest of a plain header, if it fits one.
fn short_form(name: &str) -> Option<(&str, &str)> {
    if name.len() <= NAME || !name.is_ascii() {
        return name.is_ascii().then_some(("", name));
    }
    let slash = name[..name.len().min(PREFIX + 1)].rfind('/').filter(|at| *at > 0)?;
    Some((&name[..slash], &name[slash + 1..])).filter(|(_, rest)| (1..=NAME).contains(&rest.len()))
}

/// A record starts with its own length, digits included.
fn record(key: &str, value: &str) -> String {
    let body = format!(" {key}={value}\n");
    let with_digits = |length: usize| body.len() + length.to_string().len();
    format!("{}{body}", with_digits(with_digits(body.len())))
}

fn header(name: &str, mode: u32, size: u64, kind: u8) -> [u8; BLOCK] {
    let mut block = [0; BLOCK];
    let shown = &name[..name.len().min(NAME)];
    block[..shown.len()].copy_from_slice(shown.as_bytes());
    if name.len() > NAME && shown.ends_with('/') {
        // A name that is cut at a slash would read as a folder's.
        block[shown.trim_end_matches('/').len()] = 0;
    }
    let numbers = format!("{mode:07o}\0{0:07o}\0{0:07o}\0{size:011o}\0{0:011o}\0", 0);
    block[100..148].copy_from_slice(numbers.as_bytes());
    block[156] = kind;
    block[257..265].copy_from_slice(b"ustar\x0000");
    block
}
