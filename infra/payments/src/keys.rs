//! RSA keys and certificates, in the forms in which WeChat Pay and Alipay hand them out.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plaza_domain::time::Time;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, RsaKeyPair, UnparsedPublicKey};
use rsa::pkcs1::DecodeRsaPublicKey;
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::spki::SubjectPublicKeyInfoOwned;

pub struct PrivateKey(RsaKeyPair);

/// An RSA public key, in the DER form of PKCS#1.
#[derive(Clone, Debug, PartialEq)]
pub struct PublicKey(Vec<u8>);

/// Returns the contents of each PEM block. Alipay's tools leave out the lines around a key, so a text without them is
/// one block.
fn blocks(text: &str) -> Result<Vec<Vec<u8>>, String> {
    let parts = Vec::from_iter(text.trim_start_matches('\u{feff}').split("-----"));
    let bodies = if parts.len() == 1 { parts } else { parts.into_iter().skip(2).step_by(4).collect() };
    let decode = |body: &str| BASE64_STANDARD.decode(String::from_iter(body.split_whitespace()));
    bodies.into_iter().map(decode).collect::<Result<_, _>>().map_err(|_| "it is neither PEM nor base64".to_owned())
}

fn first_block(text: &str) -> Result<Vec<u8>, String> {
    blocks(text)?.into_iter().next().ok_or_else(|| "it holds no key".to_owned())
}

impl PrivateKey {
    /// Reads a key in PKCS#8 or PKCS#1.
    pub fn parse(text: &str) -> Result<Self, String> {
        let der = first_block(text)?;
        let pair = RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der));
        pair.map(Self).map_err(|_| "it is not an unencrypted RSA private key of 2048 to 4096 bits".to_owned())
    }

    /// Returns the SHA256-with-RSA signature, in base64.
    pub fn sign(&self, message: &[u8]) -> String {
        let mut signature = vec![0; self.0.public().modulus_len()];
        let signed = self.0.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature);
        signed.expect("the signature has the length of the key");
        BASE64_STANDARD.encode(signature)
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.public().as_ref().to_vec())
    }
}

impl PublicKey {
    /// Reads a `PUBLIC KEY` block.
    pub fn parse(text: &str) -> Result<Self, String> {
        let info = SubjectPublicKeyInfoOwned::from_der(&first_block(text)?);
        Self::of(&info.map_err(|_| "it is not a public key")?)
    }

    pub fn of(info: &SubjectPublicKeyInfoOwned) -> Result<Self, String> {
        let der = info.subject_public_key.raw_bytes();
        rsa::RsaPublicKey::from_pkcs1_der(der)
            .map(|_| Self(der.to_vec()))
            .map_err(|_| "it is not an RSA key".to_owned())
    }

    /// Checks a SHA256-with-RSA signature in base64.
    pub fn verifies(&self, message: &[u8], signature: &str) -> bool {
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.0);
        BASE64_STANDARD.decode(signature).is_ok_and(|signature| key.verify(message, &signature).is_ok())
    }

    /// Encrypts a short text with OAEP and SHA-1, as WeChat Pay requires for names. The result is in base64.
    pub fn encrypt(&self, text: &str) -> Result<String, String> {
        let key = rsa::RsaPublicKey::from_pkcs1_der(&self.0).map_err(|error| error.to_string())?;
        let sealed = key.encrypt(&mut rsa::rand_core::OsRng, rsa::Oaep::new::<sha1::Sha1>(), text.as_bytes());
        sealed.map(|sealed| BASE64_STANDARD.encode(sealed)).map_err(|error| error.to_string())
    }
}

/// Reads one or more certificates. The result is never empty.
pub fn certificates(text: &str) -> Result<Vec<Certificate>, String> {
    let read = blocks(text)?.iter().map(|der| Certificate::from_der(der)).collect::<Result<Vec<_>, _>>();
    read.ok().filter(|all| !all.is_empty()).ok_or_else(|| "it is not an X.509 certificate".to_owned())
}

/// Returns a certificate's serial number as WeChat Pay writes it.
pub fn serial(certificate: &Certificate) -> String {
    let bytes = certificate.tbs_certificate.serial_number.as_bytes();
    hex::encode_upper(bytes.strip_prefix(&[0]).unwrap_or(bytes))
}

pub fn expiry(certificate: &Certificate) -> Time {
    certificate.tbs_certificate.validity.not_after.to_system_time().into()
}
