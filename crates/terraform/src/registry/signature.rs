//! The publisher's OpenPGP signature of a release's checksums (RFC 9580, version 4).
//!
//! The keys are trusted because the registry lists them, so their certifications add nothing and are not read.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ring::{digest, signature};

const SIGNATURE: u8 = 2;
const KEYS: [u8; 2] = [6, 14];
const VERSION: u8 = 4;
const OF_BINARY: u8 = 0;
const RSA: [u8; 2] = [1, 3];
const ED25519: u8 = 22;

/// Whether one of the `armored_keys` has signed `document`. The error says why not.
pub fn verify(document: &[u8], signatures: &[u8], armored_keys: &[&str]) -> Result<(), &'static str> {
    let keys: Vec<_> = armored_keys.iter().filter_map(|key| unarmor(key.as_bytes())).collect();
    let keys = keys.iter().flat_map(|key| packets(key)).filter(|(tag, _)| KEYS.contains(tag));
    let keys: Vec<_> = keys.map(|(_, key)| key).collect();
    let unarmored = unarmor(signatures);
    let signatures = packets(unarmored.as_deref().unwrap_or(signatures)).filter(|(tag, _)| *tag == SIGNATURE);
    let signatures: Vec<_> = signatures.filter_map(|(_, body)| Signature::read(body)).collect();
    if signatures.is_empty() {
        return Err("is not an OpenPGP signature by RSA or Ed25519, over SHA-256, SHA-384 or SHA-512");
    }
    let holds = |signature: &Signature| keys.iter().any(|key| signature.check(document, key).is_some());
    signatures.iter().any(holds).then_some(()).ok_or("was not made by a key that the registry lists for it")
}

fn unarmor(text: &[u8]) -> Option<Vec<u8>> {
    let lines = str::from_utf8(text).ok()?.lines().map(str::trim);
    let lines = lines.skip_while(|line| !line.starts_with("-----BEGIN PGP")).skip(1);
    let data = lines.take_while(|line| !line.starts_with(['=', '-'])).filter(|line| !line.contains(':'));
    BASE64_STANDARD.decode(data.collect::<String>()).ok().filter(|bytes| !bytes.is_empty())
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.bytes(width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    /// Bytes that follow their count.
    fn counted(&mut self, width: usize) -> Option<&'a [u8]> {
        self.number(width).and_then(|count| self.bytes(count))
    }

    /// A large integer, which follows its count of bits.
    fn integer(&mut self) -> Option<&'a [u8]> {
        self.number(2).and_then(|bits| self.bytes(bits.div_ceil(8)))
    }

    /// A packet's tag and body, in the old format or the new.
    fn packet(&mut self) -> Option<(u8, &'a [u8])> {
        let head = *self.bytes(1)?.first()?;
        if head & 0x40 == 0 {
            return Some((head >> 2 & 0xf, self.counted(1 << (head & 3))?));
        }
        let length = match self.number(1)? {
            short @ ..192 => short,
            high @ 192..224 => ((high - 192) << 8) + self.number(1)? + 192,
            _ => self.number(4)?,
        };
        Some((head & 0x3f, self.bytes(length)?))
    }
}

fn packets(bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut reader = Reader(bytes);
    std::iter::from_fn(move || reader.packet())
}

struct Signature<'a> {
    algorithm: u8,
    hash: &'static digest::Algorithm,
    rsa: &'static signature::RsaParameters,
    /// The part of the packet that is signed after the document.
    signed: &'a [u8],
    integers: &'a [u8],
}

impl<'a> Signature<'a> {
    fn read(body: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(body);
        let &[VERSION, OF_BINARY, algorithm, hash] = reader.bytes(4)? else { return None };
        let (hash, rsa) = match hash {
            8 => (&digest::SHA256, &signature::RSA_PKCS1_2048_8192_SHA256),
            9 => (&digest::SHA384, &signature::RSA_PKCS1_2048_8192_SHA384),
            10 => (&digest::SHA512, &signature::RSA_PKCS1_2048_8192_SHA512),
            _ => return None,
        };
        let signed = &body[..6 + reader.counted(2)?.len()];
        // Notes that are not signed, and the start of the hash.
        reader.counted(2).and(reader.bytes(2))?;
        let is_known = RSA.contains(&algorithm) || algorithm == ED25519;
        is_known.then_some(Self { algorithm, hash, rsa, signed, integers: reader.0 })
    }

    fn check(&self, document: &[u8], key: &[u8]) -> Option<()> {
        let length = u32::try_from(self.signed.len()).ok()?.to_be_bytes();
        let message = [document, self.signed, &[VERSION, 0xff], &length].concat();
        let (mut key, mut integers) = (Reader(key), Reader(self.integers));
        let &[VERSION, _, _, _, _, algorithm] = key.bytes(6)? else { return None };
        let mut next = |width: usize| {
            let integer = integers.integer()?;
            Some([&vec![0; width.checked_sub(integer.len())?], integer].concat())
        };
        if algorithm != self.algorithm {
            None
        } else if algorithm == ED25519 {
            // After the curve's name comes the point, behind a prefix.
            let point = key.counted(1).and(key.integer())?.get(1..)?;
            let hash = digest::digest(self.hash, &message);
            let key = signature::UnparsedPublicKey::new(&signature::ED25519, point);
            key.verify(hash.as_ref(), &[next(32)?, next(32)?].concat()).ok()
        } else {
            let key = signature::RsaPublicKeyComponents { n: key.integer()?, e: key.integer()? };
            key.verify(self.rsa, &message, &next(key.n.len())?).ok()
        }
    }
}
