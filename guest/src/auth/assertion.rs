//! A signed client assertion (RFC 7523), for `private_key_jwt`.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use p256::ecdsa::signature::{SignatureEncoding, Signer};
use p256::pkcs8::DecodePrivateKey;
use rsa::pkcs1::DecodeRsaPrivateKey;
use serde_json::json;
use sha2::Sha256;

use super::error::Error;
use super::system::{now_ms, random_text};

pub const TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const LIFETIME_S: u64 = 300;

/// The key decides the algorithm: ES256 for P-256, RS256 for RSA.
pub fn sign(pem: &str, client_id: &str, audience: &str) -> Result<String, Error> {
    let now_s = now_ms() / 1000;
    let claims = json!({ "iss": client_id, "sub": client_id, "aud": audience, "iat": now_s, "exp": now_s + LIFETIME_S, "jti": random_text() });
    let token = |algorithm: &str, sign: &dyn Fn(&[u8]) -> Vec<u8>| {
        let signed = [json!({ "alg": algorithm, "typ": "JWT" }), claims.clone()]
            .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(sign(signed.as_bytes())))
    };
    let pem = pem.trim();
    if let Some(key) = p256::SecretKey::from_pkcs8_pem(pem).ok().or_else(|| p256::SecretKey::from_sec1_pem(pem).ok()) {
        let key = p256::ecdsa::SigningKey::from(key);
        return Ok(token("ES256", &|bytes| Signer::<p256::ecdsa::Signature>::sign(&key, bytes).to_vec()));
    }
    let key = rsa::PrivateKey::from_pkcs8_pem(pem).ok().or_else(|| rsa::PrivateKey::from_pkcs1_pem(pem).ok());
    let key = rsa::pkcs1v15::SigningKey::<Sha256>::new(
        key.ok_or("oauth.privateKey is not an unencrypted P-256 or RSA key in PEM form")?,
    );
    // With its `getrandom` feature the library blinds the operation, so that its time tells less of the key.
    Ok(token("RS256", &|bytes| key.sign(bytes).to_vec()))
}
