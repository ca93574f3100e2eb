//! The header `Stripe-Signature`.

use plaza_domain::time::Time;
use plaza_secrets::signature;
use ring::hmac;

pub(super) fn verify(secrets: &[hmac::Key], header: &str, body: &[u8], now: Time) -> Result<(), &'static str> {
    let values = |name: &'static str| header.split(',').filter_map(move |item| item.trim().strip_prefix(name));
    let timestamp = values("t=").next().ok_or("it needs the header Stripe-Signature")?;
    signature::check(
        secrets,
        &[timestamp.as_bytes(), body].join(&b'.'),
        values("v1=").flat_map(hex::decode),
        timestamp,
        now,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The signature was made with Stripe's own library.
    #[test]
    fn a_notice_counts_only_with_one_of_the_secrets_its_own_body_and_in_time() {
        let body = r#"{"id":"evt_test_1","object":"event","type":"checkout.session.completed","livemode":false,"data":{"object":{"id":"cs_test_1","object":"checkout.session","payment_status":"paid"}}}"#;
        let header = "t=1700000000,v0=00,v1=00,v1=b02a446db10aa465e78272a9afab82cadec700634b28529e3a2548bce052e41f";
        let secrets =
            ["whsec_new", "whsec_test_secret"].map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()));
        let counts = |secrets, body: &str, secs: i64| {
            verify(secrets, header, body.as_bytes(), Time::from_timestamp(1_700_000_000 + secs, 0).unwrap()).is_ok()
        };

        assert!(counts(&secrets, body, 300));
        assert!(
            !counts(&secrets[..1], body, 0)
                && !counts(&secrets, &body.replace(':', ": "), 0)
                && !counts(&secrets, body, 301)
        );
    }
}
