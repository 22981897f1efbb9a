//! Signed JSON web tokens, by which a client proves that it holds a key.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivateKeyDer, PrivateSec1KeyDer};
use serde_json::{Value as Json, json};

use crate::Attempt;

fn signed(header: &Json, claims: &Json, sign: impl FnOnce(&[u8]) -> Option<Vec<u8>>) -> Option<String> {
    let message = format!("{}.{}", BASE64.encode(header.to_string()), BASE64.encode(claims.to_string()));
    Some(format!("{message}.{}", BASE64.encode(sign(message.as_bytes())?)))
}

/// `header` is completed with the type and the algorithm.
pub(crate) fn with_rsa(key: &str, mut header: Json, claims: &Json) -> Attempt<String> {
    let key = match PrivateKeyDer::from_pem_slice(key.as_bytes()) {
        Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
        Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        _ => None,
    };
    (header["typ"], header["alg"]) = ("JWT".into(), "RS256".into());
    let sign = |message: &[u8]| {
        let key = key?;
        let mut signature = vec![0; key.public().modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature).ok()?;
        Some(signature)
    };
    signed(&header, claims, sign).ok_or_else(|| "the private key is not an unencrypted RSA key in PEM".into())
}

/// The proof of possession (RFC 9449) for a POST to `url`, by a P-256 key.
pub(crate) fn proof_of_possession(key: &str, url: &str) -> Attempt<String> {
    let proof = || {
        // In SEC 1, such a key has its 32 secret bytes at the start, and its public point at the end.
        let key = PrivateSec1KeyDer::from_pem_slice(key.as_bytes()).ok()?;
        let (secret, point) = (key.secret_sec1_der().get(7..39)?, key.secret_sec1_der().last_chunk::<65>()?);
        let (algorithm, random) = (&ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
        let pair = EcdsaKeyPair::from_private_key_and_public_key(algorithm, secret, point, &random).ok()?;
        let (x, y) = (BASE64.encode(&point[1..33]), BASE64.encode(&point[33..]));
        let header = json!({ "typ": "dpop+jwt", "alg": "ES256", "jwk": { "kty": "EC", "crv": "P-256", "x": x, "y": y } });
        let (id, now) = (uuid::Uuid::new_v4().to_string(), jiff::Timestamp::now().as_second());
        let claims = json!({ "jti": id, "htm": "POST", "htu": url, "iat": now });
        signed(&header, &claims, |message| Some(pair.sign(&random, message).ok()?.as_ref().to_vec()))
    };
    proof().ok_or_else(|| "the session's key is not a P-256 key".into())
}
