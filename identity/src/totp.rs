//! Time-based one-time passwords (RFC 6238), with the parameters that every authenticator app supports, and the
//! recovery codes that stand in for them.

use data_encoding::BASE32_NOPAD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use plaza_domain::UserId;
use plaza_domain::time::Time;
use ring::hmac;

const STEP_SECS: i64 = 30;
const RECOVERY_CODES: usize = 10;

#[derive(sqlx::Type)]
#[sqlx(transparent)]
pub struct TotpSecret(pub(crate) Vec<u8>);

impl TotpSecret {
    pub(crate) fn random() -> Self {
        Self(rand::random::<[u8; 20]>().into())
    }

    /// Returns the secret as a person types it into an app.
    pub fn in_base32(&self) -> String {
        BASE32_NOPAD.encode(&self.0)
    }

    /// Returns the address that an app reads from a QR code.
    pub fn uri(&self, site_name: &str, account: &str) -> String {
        let escaped = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let issuer = escaped(site_name);
        format!("otpauth://totp/{issuer}:{}?secret={}&issuer={issuer}", escaped(account), self.in_base32())
    }

    fn code_at(&self, step: i64) -> String {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &self.0), &step.to_be_bytes());
        let bytes = tag.as_ref();
        let offset = usize::from(bytes[bytes.len() - 1] & 0xf);
        let number = u32::from_be_bytes(std::array::from_fn(|index| bytes[offset + index])) & 0x7fff_ffff;
        format!("{:06}", number % 1_000_000)
    }

    /// Returns the time step of a code. The steps before and after the present one count too, as a phone's clock may be
    /// wrong.
    pub(crate) fn step_of(&self, code: &str, now: Time) -> Option<i64> {
        let present = now.timestamp() / STEP_SECS;
        (present - 1..=present + 1).rev().find(|step| self.code_at(*step) == code)
    }
}

pub(crate) fn new_recovery_codes() -> Vec<String> {
    let code = || {
        let letters = BASE32_NOPAD.encode(&rand::random::<[u8; 10]>()).to_lowercase();
        format!("{}-{}", &letters[..6], &letters[6..12])
    };
    std::iter::repeat_with(code).take(RECOVERY_CODES).collect()
}

pub(crate) fn recovery_hash(user: UserId, typed: &str) -> String {
    let code = crate::codes::as_sent(typed).to_lowercase();
    blake3::hash(format!("{user} {code}").as_bytes()).to_hex().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are the last six digits of the RFC's own test vectors.
    #[test]
    fn a_code_is_the_rfcs_and_works_for_one_step_on_either_side() {
        let secret = TotpSecret(b"12345678901234567890".into());
        let works_at = |secs| secret.step_of("081804", Time::from_timestamp(secs, 0).unwrap()).is_some();

        assert_eq!([59, 1_234_567_890].map(|secs| secret.code_at(secs / 30)), ["287082", "005924"]);
        assert_eq!([-60, -30, 0, 30, 60].map(|off| works_at(1_111_111_109 + off)), [false, true, true, true, false]);
    }
}
