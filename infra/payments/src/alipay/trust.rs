//! The two ways in which an app and Alipay know each other: by public keys, or by certificates.

use md5::{Digest, Md5};
use plaza_domain::time::Time;
use x509_cert::Certificate;

use crate::keys::{self, PublicKey};

/// The identifiers of all signature algorithms that use RSA begin with this.
const RSA_ALGORITHMS: &str = "1.2.840.113549.1.1.";

pub enum AlipayTrust {
    /// Alipay's public key.
    Key(PublicKey),
    /// The contents of the three certificate files. In those of the app and of Alipay, issuers may follow the first.
    Certificates { app: Vec<Certificate>, alipay: Vec<Certificate>, root: Vec<Certificate> },
}

/// What the client needs from an [`AlipayTrust`].
pub(super) struct Trust {
    pub alipay_key: PublicKey,
    /// The SN by which an answer names the certificate of `alipay_key`.
    pub alipay_sn: Option<String>,
    /// The parameters by which each request names its certificates.
    pub parameters: Vec<(&'static str, String)>,
    pub expiries: Vec<(&'static str, Time)>,
}

impl Trust {
    pub fn new(given: AlipayTrust, app_key: &PublicKey) -> Result<Self, String> {
        let trust = match given {
            AlipayTrust::Key(alipay_key) => {
                Self { alipay_key, alipay_sn: None, parameters: Vec::new(), expiries: Vec::new() }
            }
            AlipayTrust::Certificates { app, alipay, root } => Self::of_certificates(&app, &alipay, &root, app_key)?,
        };
        if trust.alipay_key == *app_key {
            return Err("the app's own public key was given as Alipay's; use the one that Alipay hands out".into());
        }
        Ok(trust)
    }

    fn of_certificates(
        app: &[Certificate],
        alipay: &[Certificate],
        root: &[Certificate],
        app_key: &PublicKey,
    ) -> Result<Self, String> {
        let key_of = |certificate: &Certificate| PublicKey::of(&certificate.tbs_certificate.subject_public_key_info);
        let app = app.first().filter(|app| key_of(app).as_ref() == Ok(app_key));
        let app = app.ok_or("the app's certificate does not belong to its private key")?;
        let alipay = alipay.first().ok_or("Alipay's certificate is missing")?;
        let is_rsa = |root: &&Certificate| root.signature_algorithm.oid.to_string().starts_with(RSA_ALGORITHMS);
        let root_sns = Vec::from_iter(root.iter().filter(is_rsa).map(sn));
        if root_sns.is_empty() {
            return Err("Alipay's root certificates include none that is signed with RSA".into());
        }
        Ok(Self {
            alipay_key: key_of(alipay).map_err(|_| "Alipay's certificate has no RSA key")?,
            alipay_sn: Some(sn(alipay)),
            parameters: vec![("app_cert_sn", sn(app)), ("alipay_root_cert_sn", root_sns.join("_"))],
            expiries: vec![
                ("the app's certificate", keys::expiry(app)),
                ("Alipay's certificate", keys::expiry(alipay)),
            ],
        })
    }
}

/// Returns Alipay's name for a certificate: the MD5 of its issuer, followed by its serial number in decimal.
fn sn(certificate: &Certificate) -> String {
    let issuer = &certificate.tbs_certificate.issuer;
    let serial = rsa::BigUint::from_bytes_be(certificate.tbs_certificate.serial_number.as_bytes());
    hex::encode(Md5::digest(format!("{issuer}{serial}")))
}
